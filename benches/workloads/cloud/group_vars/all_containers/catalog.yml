# Where each service is, whether or not the site runs it.
catalog_names: [identity, images, volumes, compute, network, secrets, metrics, objects, dns]

catalog_identity_present: "{{ groups['identity'] | length > 0 }}"
catalog_identity_port: 7000
catalog_identity_path: /v2
catalog_identity_outer: "{{ site_outer_url }}:{{ catalog_identity_port }}{{ catalog_identity_path }}"
catalog_identity_inner: "{{ site_inner_url }}:{{ catalog_identity_port }}{{ catalog_identity_path }}"
catalog_identity_secret: "{{ (site_seed ~ 'identity') | hash('sha1') }}"

catalog_images_present: "{{ groups['images'] | length > 0 }}"
catalog_images_port: 7010
catalog_images_path: /v3
catalog_images_outer: "{{ site_outer_url }}:{{ catalog_images_port }}{{ catalog_images_path }}"
catalog_images_inner: "{{ site_inner_url }}:{{ catalog_images_port }}{{ catalog_images_path }}"
catalog_images_secret: "{{ (site_seed ~ 'images') | hash('sha1') }}"

catalog_volumes_present: "{{ groups['volumes'] | length > 0 }}"
catalog_volumes_port: 7020
catalog_volumes_path: /v1
catalog_volumes_outer: "{{ site_outer_url }}:{{ catalog_volumes_port }}{{ catalog_volumes_path }}"
catalog_volumes_inner: "{{ site_inner_url }}:{{ catalog_volumes_port }}{{ catalog_volumes_path }}"
catalog_volumes_secret: "{{ (site_seed ~ 'volumes') | hash('sha1') }}"

catalog_compute_present: "{{ groups['compute'] | length > 0 }}"
catalog_compute_port: 7030
catalog_compute_path: /v2
catalog_compute_outer: "{{ site_outer_url }}:{{ catalog_compute_port }}{{ catalog_compute_path }}"
catalog_compute_inner: "{{ site_inner_url }}:{{ catalog_compute_port }}{{ catalog_compute_path }}"
catalog_compute_secret: "{{ (site_seed ~ 'compute') | hash('sha1') }}"

catalog_network_present: "{{ groups['network'] | length > 0 }}"
catalog_network_port: 7040
catalog_network_path: /v3
catalog_network_outer: "{{ site_outer_url }}:{{ catalog_network_port }}{{ catalog_network_path }}"
catalog_network_inner: "{{ site_inner_url }}:{{ catalog_network_port }}{{ catalog_network_path }}"
catalog_network_secret: "{{ (site_seed ~ 'network') | hash('sha1') }}"

catalog_secrets_present: "{{ groups['secrets'] | length > 0 }}"
catalog_secrets_port: 7050
catalog_secrets_path: /v1
catalog_secrets_outer: "{{ site_outer_url }}:{{ catalog_secrets_port }}{{ catalog_secrets_path }}"
catalog_secrets_inner: "{{ site_inner_url }}:{{ catalog_secrets_port }}{{ catalog_secrets_path }}"
catalog_secrets_secret: "{{ (site_seed ~ 'secrets') | hash('sha1') }}"

catalog_metrics_present: "{{ groups['metrics'] | length > 0 }}"
catalog_metrics_port: 7060
catalog_metrics_path: /v2
catalog_metrics_outer: "{{ site_outer_url }}:{{ catalog_metrics_port }}{{ catalog_metrics_path }}"
catalog_metrics_inner: "{{ site_inner_url }}:{{ catalog_metrics_port }}{{ catalog_metrics_path }}"
catalog_metrics_secret: "{{ (site_seed ~ 'metrics') | hash('sha1') }}"

catalog_objects_present: "{{ groups['objects'] | length > 0 }}"
catalog_objects_port: 7070
catalog_objects_path: /v3
catalog_objects_outer: "{{ site_outer_url }}:{{ catalog_objects_port }}{{ catalog_objects_path }}"
catalog_objects_inner: "{{ site_inner_url }}:{{ catalog_objects_port }}{{ catalog_objects_path }}"
catalog_objects_secret: "{{ (site_seed ~ 'objects') | hash('sha1') }}"

catalog_dns_present: "{{ groups['dns'] | length > 0 }}"
catalog_dns_port: 7080
catalog_dns_path: /v1
catalog_dns_outer: "{{ site_outer_url }}:{{ catalog_dns_port }}{{ catalog_dns_path }}"
catalog_dns_inner: "{{ site_inner_url }}:{{ catalog_dns_port }}{{ catalog_dns_path }}"
catalog_dns_secret: "{{ (site_seed ~ 'dns') | hash('sha1') }}"
