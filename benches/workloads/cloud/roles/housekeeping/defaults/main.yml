housekeeping_staggered: true
housekeeping_minute: "{{ 60 | random(seed=inventory_hostname) }}"
housekeeping_hour: "{{ site_rack | int + 1 }}"
housekeeping_jobs: {daily: "* * *", weekly: "* * 7", monthly: "1 * *"}
housekeeping_file: "{{ site_etc }}/schedule"
