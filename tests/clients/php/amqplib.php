<?php

// Usage: php amqplib.php PORT SCENARIO

declare(strict_types=1);

require 'PhpAmqpLib/autoload.php';

use PhpAmqpLib\Channel\AMQPChannel;
use PhpAmqpLib\Connection\AMQPStreamConnection;
use PhpAmqpLib\Message\AMQPMessage;
use PhpAmqpLib\Wire\AMQPTable;

function expect(mixed $expected, mixed $actual): void
{
    if ($expected !== $actual) {
        throw new RuntimeException('expected ' . json_encode($expected) . ', got ' . json_encode($actual));
    }
}

function declare_queue(AMQPChannel $channel, string $name, array $arguments = []): void
{
    $channel->queue_declare($name, durable: true, auto_delete: false, arguments: new AMQPTable($arguments));
}

function message_count(AMQPChannel $channel, string $queue): int
{
    return $channel->queue_declare($queue, passive: true)[1];
}

function publish(AMQPChannel $channel, string $exchange, string $key, string ...$bodies): void
{
    foreach ($bodies as $body) {
        $channel->basic_publish(new AMQPMessage($body, ['delivery_mode' => 2]), $exchange, $key);
    }
}

function drain(AMQPChannel $channel, string $queue): array
{
    $bodies = [];
    while ($message = $channel->basic_get($queue, no_ack: true)) {
        $bodies[] = $message->body;
    }
    return $bodies;
}

// Returns a function that waits for the next delivery.
function subscribe(AMQPChannel $channel, string $queue, bool $no_ack = false): Closure
{
    $inbox = new SplQueue();
    $channel->basic_consume($queue, no_ack: $no_ack, callback: $inbox->enqueue(...));
    return function () use ($channel, $inbox): AMQPMessage {
        while ($inbox->isEmpty()) {
            $channel->wait();
        }
        return $inbox->dequeue();
    };
}

function confirms(AMQPChannel $channel): void
{
    declare_queue($channel, 'jobs', ['x-max-length' => 100, 'x-overflow' => 'reject-publish']);
    [$acked, $nacked] = [new ArrayObject(), new ArrayObject()];
    $channel->set_ack_handler(fn ($message) => $acked->append($message->body));
    $channel->set_nack_handler(fn ($message) => $nacked->append($message->body));
    $channel->confirm_select();
    $bodies = array_map('strval', range(1, 100));
    publish($channel, '', 'jobs', ...$bodies, ...['one too many']);
    $channel->wait_for_pending_acks();
    expect([100, ['one too many']], [count($acked), (array) $nacked]);
    expect($bodies, drain($channel, 'jobs'));
}

function topic_routing(AMQPChannel $channel): void
{
    $channel->exchange_declare('logs', 'topic');
    foreach (['errors' => '*.error', 'disk' => 'disk.#'] as $queue => $pattern) {
        declare_queue($channel, $queue);
        $channel->queue_bind($queue, 'logs', $pattern);
    }
    foreach (['disk.error', 'net.error', 'disk', 'disk.sda.error', 'net.info'] as $key) {
        publish($channel, 'logs', $key, $key);
    }
    expect(['disk.error', 'net.error'], drain($channel, 'errors'));
    expect(['disk.error', 'disk', 'disk.sda.error'], drain($channel, 'disk'));
}

function prefetch(AMQPChannel $channel): void
{
    declare_queue($channel, 'jobs');
    publish($channel, '', 'jobs', 'a', 'b', 'c', 'd', 'e');
    $channel->basic_qos(0, 2, false);
    $next = subscribe($channel, 'jobs');
    [$first, $second] = [$next(), $next()];
    expect(['a', 'b', 3], [$first->body, $second->body, message_count($channel, 'jobs')]);
    $second->ack(multiple: true);
    expect(['c', 'd', 1], [$next()->body, $next()->body, message_count($channel, 'jobs')]);
}

function dead_letter_retry(AMQPChannel $channel): void
{
    $to = fn ($queue) => ['x-dead-letter-exchange' => '', 'x-dead-letter-routing-key' => $queue];
    declare_queue($channel, 'jobs', $to('jobs.retry'));
    declare_queue($channel, 'jobs.retry', $to('jobs') + ['x-message-ttl' => 20]);
    $next = subscribe($channel, 'jobs');
    publish($channel, '', 'jobs', 'resize');
    $next()->reject(requeue: false);
    $next()->nack(requeue: false);
    $message = $next();
    $deaths = array_map(
        fn ($death) => [$death['queue'], $death['reason'], $death['count']],
        $message->get('application_headers')->getNativeData()['x-death'],
    );
    expect(['resize', [['jobs.retry', 'expired', 2], ['jobs', 'rejected', 2]]], [$message->body, $deaths]);
}

function transactions(AMQPChannel $channel): void
{
    declare_queue($channel, 'ledger');
    $channel->tx_select();
    publish($channel, '', 'ledger', 'abandoned');
    $channel->tx_rollback();
    publish($channel, '', 'ledger', 'debit', 'credit');
    expect(0, message_count($channel, 'ledger'));
    $channel->tx_commit();
    expect(['debit', 'credit'], drain($channel, 'ledger'));
}

function direct_reply_to(AMQPChannel $channel): void
{
    $server = $channel->getConnection()->channel();
    declare_queue($server, 'upcase');
    $next_request = subscribe($server, 'upcase', no_ack: true);
    $next_reply = subscribe($channel, 'amq.rabbitmq.reply-to', no_ack: true);
    $channel->basic_publish(new AMQPMessage('hare', ['reply_to' => 'amq.rabbitmq.reply-to']), '', 'upcase');
    $request = $next_request();
    publish($server, '', $request->get('reply_to'), strtoupper($request->body));
    expect('HARE', $next_reply()->body);
}

function last_value(AMQPChannel $channel): void
{
    $channel->exchange_declare('prices', 'x-lvc', durable: true, auto_delete: false);
    publish($channel, 'prices', 'EURUSD', '1.08', '1.09');
    declare_queue($channel, 'board');
    $channel->queue_bind('board', 'prices', 'EURUSD');
    $next = subscribe($channel, 'board');
    publish($channel, 'prices', 'EURUSD', '1.10');
    [$replay, $update] = [$next(), $next()];
    expect(['1.09', ['x-lvc-replay' => true]], [$replay->body, $replay->get('application_headers')->getNativeData()]);
    expect(['1.10', false], [$update->body, $update->has('application_headers')]);
}

// The defaults of three seconds are too little for a busy machine.
$timeouts = ['connection_timeout' => 60, 'read_write_timeout' => 60];
$connection = new AMQPStreamConnection('127.0.0.1', (int) $argv[1], 'guest', 'guest', ...$timeouts);
$argv[2]($connection->channel());
$connection->close();
echo "passed\n";
