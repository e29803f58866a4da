# Usage: anyevent.pl PORT. Binds to a last value, consumes it, and prints its body.
use strict;
use warnings;

use AnyEvent;
use AnyEvent::RabbitMQ;

my ($port) = @ARGV;

# Calls a method, and returns what its on_success callback is given.
sub call {
    my ($object, $method, %arguments) = @_;
    my $done = AnyEvent->condvar;
    $object->$method(%arguments, on_success => $done, on_failure => sub { $done->croak("$method failed: @_") });
    return $done->recv;
}

my $connection = AnyEvent::RabbitMQ->new->load_xml_spec;
call($connection, 'connect', host => '127.0.0.1', port => $port, user => 'guest', pass => 'guest', vhost => '/');
my $channel = call($connection, 'open_channel');
call($channel, 'declare_exchange', exchange => 'prices', type => 'x-lvc');
$channel->publish(exchange => 'prices', routing_key => 'oats', body => 'two pounds');
call($channel, 'declare_queue', queue => 'ticker');
call($channel, 'bind_queue', queue => 'ticker', exchange => 'prices', routing_key => 'oats');

my $delivered = AnyEvent->condvar;
call($channel, 'consume', queue => 'ticker', no_ack => 0, on_consume => $delivered);
my $delivery = $delivered->recv;
$channel->ack(delivery_tag => $delivery->{deliver}->method_frame->delivery_tag);
call($connection, 'close');
print $delivery->{body}->payload, "\n";
