// As `leveret-perf pipe`, but with amqplib, 64-byte bodies and 1,000 in flight.
const { parseArgs } = require("node:util");
const amqp = require("amqplib");

const inFlight = 1000;

/** @param {string} uri @param {number} duration In seconds. */
async function measure(uri, duration) {
  const connections = await Promise.all([amqp.connect(uri), amqp.connect(uri)]);
  const [publisher, consumer] = await Promise.all(connections.map((connection) => connection.createChannel()));
  const { queue } = await consumer.assertQueue("", { durable: true, autoDelete: true });
  let completed = 0;
  let onAllDelivered = () => {};
  await consumer.consume(queue, () => ++completed % inFlight === 0 && onAllDelivered(), { noAck: true });

  const [started, processorStarted] = [performance.now(), process.cpuUsage()];
  const seconds = () => (performance.now() - started) / 1000;
  while (seconds() < duration || completed === 0) {
    for (let sent = 0; sent < inFlight; ++sent) publisher.sendToQueue(queue, Buffer.alloc(64));
    await new Promise((resolve) => (onAllDelivered = () => resolve(undefined)));
  }
  const { user, system } = process.cpuUsage(processorStarted);
  const cores = (user + system) / 1e6 / seconds();
  console.log(JSON.stringify({ completed, rate: completed / seconds(), generator_cores: cores }));
  await Promise.all(connections.map((connection) => connection.close()));
}

const { values } = parseArgs({ options: { uri: { type: "string" }, seconds: { type: "string" } } });
measure(String(values.uri), Number(values.seconds));
