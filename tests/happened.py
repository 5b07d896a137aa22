"""What happened in a run, in forms that are short to assert on."""

from stretto import events


def steps(finished):
    return [(one.step, one.status) for one in finished.steps]


def notices(scratch):
    return "\n".join(event.text for event in scratch.events if isinstance(event, events.Notice))
