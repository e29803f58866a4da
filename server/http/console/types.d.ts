// The parts of the HTTP API's answers that the console reads, and what its modules share.

type Fields = Record<string, unknown>;
type Details = { rate: number; samples?: { sample: number; timestamp: number }[] };
type Rated<Name extends string> = Record<Name, number> & Record<`${Name}_details`, Details>;
type Traffic = Rated<"publish" | "deliver_get" | "ack">;
type Depth = Rated<"messages" | "messages_ready" | "messages_unacknowledged" | "messages_delayed">;
type Rights = Record<"configure" | "write" | "read", boolean>;
type Detailed = { rights: Rights };

interface Named {
  name: string;
  vhost: string;
}
interface Paged<Item> {
  items: Item[];
  filtered_count: number;
  total_count: number;
  page_count: number;
}

interface Queue extends Named, Depth {
  type: string;
  state: string;
  durable: boolean;
  exclusive: boolean;
  auto_delete: boolean;
  arguments: Fields;
  policy: string | null;
  operator_policy: string | null;
  effective_policy_definition: Fields;
  problems: string[];
  messages_dlx: number;
  messages_awaiting_room: number;
  consumers: number;
  message_bytes: number;
  message_stats: Traffic;
  next_due_at: number | null;
  oldest_message_at: number | null;
  first_offset?: number;
  next_offset?: number;
  stored_bytes?: number;
  consumer_details: Consumer[];
  effective_settings: {
    message_ttl?: number;
    max_age_ms?: number;
    max_length_bytes?: number;
    dead_letter_exchange?: string;
    dead_letter_routing_key?: string;
  };
}

interface Exchange extends Named {
  type: string;
  durable: boolean;
  internal: boolean;
  auto_delete: boolean;
  arguments: Fields;
  policy?: string;
  alternate_exchange?: string;
  cached_keys?: number;
  cached_bytes?: number;
  updates?: number;
  messages_delayed?: number;
  next_due_at?: number | null;
  message_stats: Rated<"publish_in" | "publish_out">;
}

interface Binding {
  vhost: string;
  source: string;
  destination: string;
  destination_type: "queue" | "exchange";
  routing_key: string;
  arguments: Fields;
  properties_key: string;
}

interface BoxFigures {
  name: string;
  type: string;
  rate_in?: number;
  rate_out?: number;
  cached_keys?: number;
  messages_ready?: number;
  messages_delayed?: number;
  consumers?: number;
  dead_lettered?: number;
  paused?: boolean;
  message_ttl?: number;
  alternate_exchange?: string;
  dead_letter_exchange?: string;
  dead_letter_routing_key?: string;
}
interface Topology {
  exchanges: BoxFigures[];
  queues: BoxFigures[];
  bindings: { source: string; queue?: string; exchange?: string; key: string }[];
}
interface Explanation {
  outcome: string;
  reason: string | null;
  queue_count: number;
  hops: { exchange: string; from: string | null; via: string; matched: number; note: string | null }[];
  queues: { name: string; from: string; note: string | null }[];
}

interface Consumer {
  queue: Named;
  consumer_tag: string;
  client_name: string | null;
  ack_required: boolean;
  active: boolean;
  prefetch_count: number;
  messages_unacknowledged?: number;
  offset?: number;
  channel_details: { name: string; connection_name: string; user: string };
}

interface Connection extends Named, Rated<"recv_oct" | "send_oct"> {
  user: string;
  user_provided_name?: string;
  state: string;
  protocol: string;
  auth_mechanism: string;
  ssl: boolean;
  timeout: number;
  messages_unacknowledged: number;
  connected_at: number;
  client_properties: Fields;
}

interface Channel extends Named {
  number: number;
  user: string;
  client_name: string | null;
  connection_details: { name: string };
  confirm: boolean;
  transactional: boolean;
  consumer_count: number;
  messages_unacknowledged: number;
  messages_unconfirmed: number;
  message_stats: Traffic;
}

interface Payload {
  payload: string;
  payload_bytes: number;
  payload_encoding: string;
}
interface Message extends Payload {
  exchange: string;
  routing_key: string;
  properties: Fields & { headers?: Fields };
}
interface PeekedMessage extends Message {
  id: string;
  attempts: number;
  due_at?: number;
  expires_at: number | null;
  failure?: { origin: string | null; reason: string; attempts: number };
}
interface KeyChange extends Message {
  key: string;
  revision: number;
  updated_at: number;
  deleted?: boolean;
}
interface LastValue extends KeyChange {
  expires_at: number | null;
  raw_properties?: string;
  may_write?: boolean;
  may_delete?: boolean;
}
interface ValueEvent extends Payload {
  key: string;
  revision: number;
}

interface JobGroup {
  origin: string | null;
  reason: string;
  jobs: number;
}
interface FailedQueue extends Named {
  state: "parked" | "waiting" | "backing_off";
  messages: number;
  scanned: number;
  jobs: number;
  groups: JobGroup[];
}

interface User {
  name: string;
  tags: string[];
  password_hash?: string;
  hashing_algorithm?: string;
}
// A permission or, with an exchange, a topic permission.
interface Grant extends Partial<Record<keyof Rights, string>> {
  user: string;
  vhost: string;
  exchange?: string;
}
interface OwnHost {
  name: string;
  permissions: Grant | null;
  default_exchange_rights: Rights;
}
interface Host extends Record<"messages" | "queues" | "connections" | "stored_bytes" | "cached_keys", number> {
  name: string;
  description: string;
  tags: string[];
  default_queue_type: string;
  tracing: boolean;
}

interface Policy extends Named {
  pattern: string;
  "apply-to": string;
  priority: number;
  definition: Fields;
}
interface PolicyMatch {
  kind: "queue" | "exchange";
  name: string;
  matches: boolean;
  policy_before: string | null;
  policy_after: string | null;
}

interface Backup {
  name: string;
  path: string;
  bytes: number;
  modified_at: number;
}
interface AuditEntry {
  number: number;
  time: number;
  event: string;
  user: string | null;
  from: string | null;
  details: Fields;
}

interface Overview {
  product_version: string;
  message_stats: Traffic;
  queue_totals: Depth;
  object_totals: Record<"connections" | "channels" | "exchanges" | "queues" | "consumers", number>;
  listeners: { protocol: string; ip_address: string; port: number }[];
  exchange_types: { name: string }[];
}

interface ClusterNode {
  name: string;
  role: "leader" | "follower" | "candidate" | "unreachable" | "unknown";
  in_sync: boolean;
  commit: number;
  lag_bytes: number;
  address: string;
}

interface Cluster {
  name: string;
  node: string;
  leader: string | null;
  term: number;
  min_copies: number;
  problem: string | null;
  nodes: ClusterNode[];
}

interface BrokerNode {
  name: string;
  role?: ClusterNode["role"];
  uptime: number;
  mem_used: number;
  mem_limit: number;
  disk_free: number;
  fd_used: number;
  fd_total: number;
}

// A part of a page. The console calls refresh() at once and then every few seconds, and close() when the page goes.
interface View {
  element: HTMLElement;
  refresh?: () => Promise<void>;
  close?: () => void;
}
type Content = Node | string | null | undefined | false | 0 | Content[];
type Query = Record<string, string | number | boolean | undefined>;
type Values = Record<string, string>;
