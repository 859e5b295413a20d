requires_ansible: ">=2.18"
