//! The connection names that hopstack answers to.

use super::Runtime;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connection {
    Local,
    /// SSH that knows nothing of OpenStack-Ansible's containers, unless it is the default transport.
    Ssh,
    OsaSsh,
    Setns,
    Container(Runtime),
}

impl Connection {
    pub fn from_name(name: &str) -> Option<Self> {
        let (collection, short) = name.rsplit_once('.').unwrap_or(("", name));
        let (connection, home) = match short.strip_prefix("mitogen_").filter(|_| collection.is_empty()).unwrap_or(short)
        {
            "ssh" if matches!(collection, "openstack.osa" | "hopstack.core") => return Some(Self::OsaSsh),
            "ssh" => (Self::Ssh, "ansible.builtin"),
            "local" => (Self::Local, "ansible.builtin"),
            "setns" => (Self::Setns, ""),
            "lxc" => (Self::Container(Runtime::Lxc), "community.general"),
            "lxd" => (Self::Container(Runtime::Lxd), "community.general"),
            "incus" => (Self::Container(Runtime::Incus), "community.general"),
            "docker" => (Self::Container(Runtime::Docker), "community.docker"),
            "podman" => (Self::Container(Runtime::Podman), "containers.podman"),
            "buildah" => (Self::Container(Runtime::Buildah), "containers.podman"),
            "kubectl" => (Self::Container(Runtime::Kubectl), "kubernetes.core"),
            "chroot" => (Self::Container(Runtime::Chroot), "community.general"),
            "machinectl" => (Self::Container(Runtime::Machinectl), ""),
            _ => return None,
        };
        ["", "ansible.legacy", "hopstack.core", home].contains(&collection).then_some(connection)
    }

    /// The name of our plugin for it, in the collection `hopstack.core`.
    pub fn plugin(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Ssh | Self::OsaSsh => "ssh",
            Self::Setns => "setns",
            Self::Container(runtime) => runtime.name(),
        }
    }
}
