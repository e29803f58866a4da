// The parts of the HTTP API's answers that the console reads.

type Fields = Record<string, unknown>;
type Rated<Name extends string> = Record<Name, number> & Record<`${Name}_details`, { rate: number }>;
type Traffic = Rated<"publish" | "deliver_get" | "ack" | "redeliver">;
type Depth = Rated<"messages" | "messages_ready" | "messages_unacknowledged"> & { messages_delayed: number };

interface Named {
  name: string;
  vhost: string;
}
interface Paged<Item> {
  items: Item[];
  filtered_count: number;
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
  consumers: number;
  message_bytes: number;
  message_stats: Traffic;
  next_due_at: number | null;
  consumer_details: Consumer[];
  effective_settings: { message_ttl?: number; dead_letter_exchange?: string; dead_letter_routing_key?: string };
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
  messages_delayed?: number;
  next_due_at?: number | null;
  message_stats: Rated<"publish_in" | "publish_out">;
}

interface Binding {
  source: string;
  destination: string;
  destination_type: "queue" | "exchange";
  routing_key: string;
  arguments: Fields;
  properties_key: string;
}

interface Consumer {
  consumer_tag: string;
  ack_required: boolean;
  prefetch_count: number;
  activity_status: string;
  channel_details: { name: string };
}

interface Connection extends Named, Rated<"recv_oct" | "send_oct"> {
  user: string;
  user_provided_name?: string;
  state: string;
  ssl: boolean;
  channels: number;
  connected_at: number;
  client_properties: Fields;
}

interface Message {
  exchange: string;
  routing_key: string;
  payload: string;
  payload_bytes: number;
  payload_encoding: string;
  properties: Fields & { headers?: Fields };
}

interface PeekedMessage extends Message {
  id: string;
  attempts: number;
  due_at?: number;
}
interface LastValue extends Message {
  key: string;
  revision: number;
  age_ms: number;
}
interface User {
  name: string;
  tags: string[];
  password_hash?: string;
  hashing_algorithm?: string;
}
interface Permission {
  user: string;
  vhost: string;
  configure: string;
  write: string;
  read: string;
}

interface Overview {
  product_version: string;
  message_stats: Traffic;
  queue_totals: Depth;
  object_totals: Record<"connections" | "channels" | "exchanges" | "queues" | "consumers", number>;
  listeners: { protocol: string; ip_address: string; port: number }[];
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

// A part of a page. The console calls refresh() at once, and then every few seconds.
interface View {
  element: HTMLElement;
  refresh?: () => Promise<void>;
}
type Content = Node | string | null | undefined | false | Content[];

declare class Chart {
  constructor(canvas: HTMLCanvasElement, configuration: object);
  static instances: Record<string, Chart>;
  data: { datasets: { data: { x: number; y: number }[] }[] };
  options: { scales: { x: { min: number; max: number } } };
  update(): void;
  destroy(): void;
}
