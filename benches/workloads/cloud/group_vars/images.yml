tier_name: images
tier_port: "{{ catalog_images_port }}"
tier_secret: "{{ catalog_images_secret }}"
tier_urls: {public: "{{ catalog_images_outer }}", internal: "{{ catalog_images_inner }}"}
tier_programs:
  api: {group: images, web: true}
  importer: {group: images, web: false}
  replicator: {group: objects, web: false}
tier_settings:
  stores:
    default: "{{ 'objects' if catalog_objects_present else 'file' }}"
    directory: "{{ site_lib }}/{{ tier_name }}/store"
    volumes_url: "{{ catalog_volumes_inner if catalog_volumes_present else '' }}"
