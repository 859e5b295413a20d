os_api_packages: [python3-venv, file]
os_api_native_packages: ["cloud-{{ api_name }}"]
