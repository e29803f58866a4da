const assert = require('node:assert/strict');
const amqp = require('amqplib');

function nextMessage(channel, queue, options) {
  return new Promise((resolve) => channel.consume(queue, resolve, options));
}

async function lastValue(channel) {
  await channel.assertExchange('prices', 'x-lvc');
  for (let price = 1; price <= 1000; ++price) channel.publish('prices', 'eur', Buffer.from(`${price}`));
  await channel.waitForConfirms();
  const {queue} = await channel.assertQueue('', {exclusive: true});
  await channel.bindQueue(queue, 'prices', 'eur');
  const message = await nextMessage(channel, queue, {noAck: true});
  assert.equal(message.content.toString(), '1000');
  assert.equal(message.properties.headers['x-lvc-replay'], true);
}

async function retry(channel) {
  await channel.assertQueue('work', {deadLetterExchange: '', deadLetterRoutingKey: 'wait'});
  await channel.assertQueue('wait', {deadLetterExchange: '', deadLetterRoutingKey: 'work', messageTtl: 10});
  channel.sendToQueue('work', Buffer.from('job'), {persistent: true});
  await channel.waitForConfirms();
  channel.reject(await channel.get('work'), false);
  const message = await nextMessage(channel, 'work');
  const deaths = message.properties.headers['x-death'].map(({queue, reason, count}) => [queue, reason, count]);
  assert.deepEqual(deaths, [['wait', 'expired', 1], ['work', 'rejected', 1]]);
  channel.ack(message);
}

async function cancelNotice(channel) {
  await channel.assertQueue('doomed');
  const notice = nextMessage(channel, 'doomed');
  await channel.deleteQueue('doomed');
  assert.equal(await notice, null);
}

async function main() {
  const connection = await amqp.connect(`amqp://127.0.0.1:${process.argv[2]}`);
  assert.equal(connection.connection.serverProperties.product, 'Leveret');
  for (const scenario of [lastValue, retry, cancelNotice]) await scenario(await connection.createConfirmChannel());
  await connection.close();
  console.log('passed');
}

main();
