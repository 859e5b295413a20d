- name: Work on the signer
  delegate_to: "{{ certificates_signer }}"
  block:
    - name: Make the certificate's directory
      ansible.builtin.file:
        path: "{{ certificate_path }}"
        state: directory
        mode: "0700"

    - name: Forget the old certificate
      ansible.builtin.file:
        path: "{{ certificate_path }}/request"
        state: absent
      when: certificates_renew | bool

    - name: Write the request
      ansible.builtin.template:
        src: request.j2
        dest: "{{ certificate_path }}/request"
        mode: "0600"
      register: certificate_request

    - name: Sign the request
      ansible.builtin.shell: base64 request >signed
      args:
        chdir: "{{ certificate_path }}"
      when: certificate_request is changed

    - name: Read the certificate
      ansible.builtin.slurp:
        src: "{{ certificate_path }}/signed"
      register: certificate_signed

- name: Install the certificate
  ansible.builtin.copy:
    content: "{{ certificate_signed.content | b64decode }}"
    dest: "{{ certificates_dir }}/{{ certificate.name }}.pem"
    owner: "{{ certificate.owner | default(omit) }}"
    mode: "{{ certificate.mode | default(certificates_mode) }}"
