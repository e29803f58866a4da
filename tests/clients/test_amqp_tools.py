import subprocess


def tool(broker, name, *arguments, **options):
    return subprocess.check_output([f"amqp-{name}", "--url", broker.uri, *arguments], text=True, **options)


def test_declare_publish_get_consume_and_delete(broker):
    assert tool(broker, "declare-queue", "--queue", "q", "--durable") == "q\n"
    tool(broker, "publish", "--routing-key", "q", "--persistent", "--line-buffered", input="a\nb\nc\nd\n")
    assert tool(broker, "get", "--queue", "q") == "a\n"
    assert tool(broker, "consume", "--queue", "q", "--count", "2", "cat") == "b\nc\n"
    assert tool(broker, "delete-queue", "--queue", "q") == "1\n"


def test_consume_starts_with_the_last_value(broker):
    broker.channel().exchange_declare("prices", "x-lvc")
    tool(broker, "publish", "--exchange", "prices", "--routing-key", "eur", "--body", "1.09")
    assert tool(broker, "consume", "--exchange", "prices", "--routing-key", "eur", "--count", "1", "cat") == "1.09"
