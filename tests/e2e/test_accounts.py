"""A user's resident agent does not stand in the way of changing that user."""


def test_a_user_can_be_changed_and_removed_after_tasks_have_run_as_it(play, mode):
    play(
        """
        - hosts: infra1-svc1
          gather_facts: false
          tasks:
            - user: {name: passing, uid: 4000}
            - {ping: , become: true, become_user: passing}
            - user: {name: passing, uid: 4001}
            - {ping: , vars: {container_user: passing}}
            - command: usermod -u 4002 passing
            - {ping: , become: true, become_user: passing}
            - user: {name: passing, state: absent, remove: true}
              register: removed
              failed_when: removed is not changed
        """,
        mode=mode,
    )
