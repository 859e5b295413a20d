os_base_packages: [acl, iproute2, procps, rsync]
os_machine_packages: [lxc, nftables]
