from hopstack._profile.callback import Profile

DOCUMENTATION = """
name: profile
type: aggregate
short_description: End a run with where its time went
description:
  - Divides the run's time among the controller, connecting, the network and modules.
  - Gives totals by play, role and action, the slowest tasks, and every fallback from the fast path with its reason.
  - Ends with the changes that would save most.
author: The hopstack maintainers
requirements:
  - Enable it in C(callbacks_enabled).
options:
  slowest:
    description: How many of the slowest plays, roles, actions and tasks to list.
    type: integer
    default: 10
    ini: [{section: hopstack, key: profile_slowest}]
    env: [{name: HOPSTACK_PROFILE_SLOWEST}]
  html:
    description: A file for a page with the run's timeline and tables, which any browser opens.
    type: string
    ini: [{section: hopstack, key: profile_html}]
    env: [{name: HOPSTACK_PROFILE_HTML}]
  trace:
    description: A file for a Chrome trace of the run, with a track for each host. Perfetto opens it.
    type: string
    ini: [{section: hopstack, key: profile_trace}]
    env: [{name: HOPSTACK_PROFILE_TRACE}]
"""


class CallbackModule(Profile):
    pass
