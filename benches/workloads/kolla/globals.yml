# A dozen services: kolla-toolbox, cron, MariaDB, memcached, RabbitMQ, etcd, Keystone, Glance, Placement, Open vSwitch,
# iscsid and multipathd. Nova's configuration needs Docker. The others that are off would make a stock run take minutes.
enable_openstack_core: false
enable_keystone: true
enable_glance: true
enable_placement: true
enable_openvswitch: true
enable_etcd: true
enable_iscsid: true
enable_multipathd: true
enable_fluentd: false
enable_haproxy: false
enable_proxysql: false

network_interface: eth0
neutron_external_interface: eth1
kolla_internal_vip_address: 10.213.0.11
