from byline.server.event_bus import EventBus, Subscriber


def test_a_subagents_page_attends_but_leaves_results_to_the_inbox():
    bus = EventBus("root")
    with bus.subscribed(Subscriber("subagent", attends=False)):
        assert not bus.is_attended
    with bus.subscribed(Subscriber("subagent", attends=True)):
        assert bus.is_attended and not bus.is_watched
