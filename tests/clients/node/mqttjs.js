const assert = require('node:assert/strict');
const {on} = require('node:events');
const {readFileSync} = require('node:fs');
const mqtt = require('mqtt');

// With an identity, which names a certificate in the working folder, the clients give no user name.
const [url, version, identity] = process.argv.slice(2);
const protocolVersion = Number(version);
const login = identity ? {cert: readFileSync(`${identity}.pem`), key: readFileSync(`${identity}.key`)}
  : {username: 'guest', password: 'guest'};

function open(options) {
  const client = mqtt.connect(url, {protocolVersion, ca: readFileSync('ca.pem'), reconnectPeriod: 0, ...login, ...options});
  const messages = on(client, 'message');
  client.next = async () => (await messages.next()).value[2];
  return new Promise((resolve, reject) => {
    client.once('connect', (connack) => resolve(Object.assign(client, {connack})));
    client.once('error', reject);
  });
}

function brief({topic, payload, qos, retain}) {
  return [topic, payload.toString(), qos, retain];
}

async function retainedThenLive(writer) {
  await writer.publishAsync('prices/EUR', '1.08', {qos: 1, retain: true});
  const reader = await open();
  await reader.subscribeAsync('prices/+', {qos: 2});
  assert.deepEqual(brief(await reader.next()), ['prices/EUR', '1.08', 1, true]);
  for (const qos of [0, 1, 2]) {
    await writer.publishAsync('prices/GBP', `${qos}`.repeat(100000), {qos});
    assert.deepEqual(brief(await reader.next()), ['prices/GBP', `${qos}`.repeat(100000), qos, false]);
  }
  await reader.endAsync();
}

async function persistentSession(writer) {
  const options = {clientId: 'sleeper', clean: false, properties: {sessionExpiryInterval: 60}};
  const before = await open(options);
  await before.subscribeAsync('orders', {qos: 1});
  await before.endAsync();
  const orders = Array.from({length: 200}, (_, index) => `${index}`);
  await Promise.all(orders.map((order) => writer.publishAsync('orders', order, {qos: 1})));
  const after = await open(options);
  assert.equal(after.connack.sessionPresent, true);
  for (const order of orders) assert.equal((await after.next()).payload.toString(), order);
  await after.endAsync();
}

async function will(writer) {
  await writer.subscribeAsync('status', {qos: 1});
  const doomed = await open({will: {topic: 'status', payload: 'gone', qos: 1}});
  doomed.end(true);
  assert.deepEqual(brief(await writer.next()), ['status', 'gone', 1, false]);
}

async function propertiesAndAliases(writer) {
  await writer.subscribeAsync('asks', {qos: 1, properties: {subscriptionIdentifier: 7}});
  const asker = await open({autoAssignTopicAlias: true});
  const properties = {responseTopic: 'answers/1', correlationData: Buffer.from([0, 255]), userProperties: {a: ['1', '2']}};
  for (const round of ['first', 'second']) {
    await asker.publishAsync('asks', round, {qos: 1, properties: {...properties}});
    const message = await writer.next();
    assert.deepEqual(brief(message), ['asks', round, 1, false]);
    assert.deepEqual({...message.properties, userProperties: {...message.properties.userProperties}},
      {...properties, subscriptionIdentifier: 7});
  }
  await asker.endAsync();
}

async function main() {
  const writer = await open();
  for (const scenario of [retainedThenLive, persistentSession, will]) await scenario(writer);
  if (protocolVersion === 5) await propertiesAndAliases(writer);
  await writer.endAsync();
  console.log('passed');
}

main();
