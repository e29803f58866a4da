# frozen_string_literal: true

# Usage: ruby bunny.rb PORT SCENARIO

require 'bunny'

def expect(expected, actual)
  raise "expected #{expected.inspect}, got #{actual.inspect}" unless expected == actual
end

def drain(queue)
  Array.new(queue.message_count) { queue.pop.last }
end

# Deliveries arrive in the result as [delivery_info, properties, body].
def subscribe(queue, **options)
  Thread::Queue.new.tap { |inbox| queue.subscribe(**options) { |*delivery| inbox << delivery } }
end

def confirms(channel)
  queue = channel.queue('jobs', durable: true, arguments: { 'x-max-length' => 100, 'x-overflow' => 'reject-publish' })
  channel.confirm_select
  bodies = (1..100).map(&:to_s)
  bodies.each { |body| queue.publish(body, persistent: true) }
  expect true, channel.wait_for_confirms
  queue.publish('one too many')
  expect false, channel.wait_for_confirms
  expect bodies, drain(queue)
end

def topic_routing(channel)
  logs = channel.topic('logs')
  errors = channel.queue('', exclusive: true).bind(logs, routing_key: '*.error')
  disk = channel.queue('', exclusive: true).bind(logs, routing_key: 'disk.#')
  %w[disk.error net.error disk disk.sda.error net.info].each { |key| logs.publish(key, routing_key: key) }
  expect %w[disk.error net.error], drain(errors)
  expect %w[disk.error disk disk.sda.error], drain(disk)
end

def prefetch(channel)
  queue = channel.queue('jobs', durable: true)
  %w[a b c d e].each { |body| queue.publish(body) }
  channel.prefetch(2)
  inbox = subscribe(queue, manual_ack: true)
  held = Array.new(2) { inbox.pop }
  expect [%w[a b], 3], [held.map(&:last), queue.message_count]
  channel.ack(held.last.first.delivery_tag, true)
  expect [%w[c d], 1], [Array.new(2) { inbox.pop.last }, queue.message_count]
end

def dead_letter_retry(channel)
  to = ->(name) { { 'x-dead-letter-exchange' => '', 'x-dead-letter-routing-key' => name } }
  queue = channel.queue('jobs', durable: true, arguments: to['jobs.retry'])
  channel.queue('jobs.retry', durable: true, arguments: to['jobs'].merge('x-message-ttl' => 20))
  inbox = subscribe(queue, manual_ack: true)
  queue.publish('resize', persistent: true)
  2.times { channel.reject(inbox.pop.first.delivery_tag, false) }
  _, properties, body = inbox.pop
  deaths = properties.headers['x-death'].map { |death| death.values_at('queue', 'reason', 'count') }
  expect ['resize', [['jobs.retry', 'expired', 2], ['jobs', 'rejected', 2]]], [body, deaths]
end

def transactions(channel)
  queue = channel.queue('ledger', durable: true)
  channel.tx_select
  queue.publish('abandoned')
  channel.tx_rollback
  %w[debit credit].each { |body| queue.publish(body, persistent: true) }
  expect 0, queue.message_count
  channel.tx_commit
  expect %w[debit credit], drain(queue)
end

def direct_reply_to(channel)
  server = channel.connection.create_channel
  server.queue('upcase', exclusive: true).subscribe do |_, request, body|
    server.default_exchange.publish(body.upcase, routing_key: request.reply_to, correlation_id: request.correlation_id)
  end
  replies = subscribe(channel.queue('amq.rabbitmq.reply-to', passive: true))
  channel.default_exchange.publish('hare', routing_key: 'upcase', reply_to: 'amq.rabbitmq.reply-to',
                                           correlation_id: '7')
  _, properties, body = replies.pop
  expect %w[HARE 7], [body, properties.correlation_id]
end

def last_value(channel)
  prices = channel.exchange('prices', type: 'x-lvc', durable: true)
  %w[1.08 1.09].each { |price| prices.publish(price, routing_key: 'EURUSD') }
  inbox = subscribe(channel.queue('', exclusive: true).bind(prices, routing_key: 'EURUSD'))
  prices.publish('1.10', routing_key: 'EURUSD')
  seen = Array.new(2) { inbox.pop }.map { |_, properties, body| [body, properties.headers&.dig('x-lvc-replay')] }
  expect [['1.09', true], ['1.10', nil]], seen
end

connection = Bunny.new(host: '127.0.0.1', port: Integer(ARGV[0]), automatically_recover: false).start
send(ARGV[1], connection.create_channel)
connection.close
puts 'passed'
