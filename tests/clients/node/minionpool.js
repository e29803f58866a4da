// A task that rabbitmq_minionpool rejects comes back after the retry timeout.
const assert = require('node:assert/strict');
const {RabbitMqMinionPool} = require('rabbitmq_minionpool');

const retryTimeout = 300;
// Longer than a frame, so that its client sends body frames that are over frame_max.
const task = {padding: 'x'.repeat(300000)};
let rejectedAt;

const pool = new RabbitMqMinionPool({
  name: 'test',
  concurrency: 2,
  logger: console.error,
  mqOptions: {
    host: '127.0.0.1',
    port: Number(process.argv[2]),
    login: 'guest',
    password: 'guest',
    authMechanism: 'AMQPLAIN',
    vhost: '/',
    exchangeName: 'workers',
    queueName: 'tasks',
    routingKey: 'tasks',
    retryTimeout,
  },
  minionTaskHandler({payload, headers, message}, state, done) {
    assert.deepEqual(payload, task);
    if (rejectedAt === undefined) {
      rejectedAt = Date.now();
      message.reject();
      done(undefined, state);
      return;
    }
    assert.ok(Date.now() - rejectedAt >= retryTimeout);
    assert.equal(headers['x-first-death-reason'], 'rejected');
    console.log('passed');
    process.exit(0);
  },
});

// The pool has no event for being ready, so the task is published once its queue has a consumer.
const connection = require('amqp').createConnection({host: '127.0.0.1', port: Number(process.argv[2])});
connection.once('ready', () => {
  const options = {durable: true, autoDelete: false, arguments: {
    'x-dead-letter-exchange': 'workers.retry',
    'x-dead-letter-routing-key': 'tasks.retry',
  }};
  const publishWhenConsumed = () => connection.queue('tasks', options, (queue, messages, consumers) => {
    if (consumers === 0) publishWhenConsumed();
    else connection.publish('tasks', task);
  });
  publishWhenConsumed();
});
pool.start();
