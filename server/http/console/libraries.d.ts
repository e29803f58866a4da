// What the console uses of its libraries, and of JSON's newer functions, which TypeScript does not declare yet.

declare class Chart {
  constructor(canvas: HTMLCanvasElement, configuration: object);
  static instances: Record<string, Chart>;
  data: { datasets: Fields[] };
  options: { scales: { x: { min?: number; max?: number } } };
  update(): void;
  destroy(): void;
}

declare namespace dagre {
  type Point = { x: number; y: number };
  type Size = { width: number; height: number };
  type EdgeName = { v: string; w: string; name: string };
  namespace graphlib {
    class Graph {
      constructor(options: object);
      setGraph(options: object): void;
      setNode(name: string, size: Size): void;
      setEdge(name: EdgeName, label: object): void;
      graph(): Size;
      node(name: string): Point & Size;
      edge(name: EdgeName): Point & Size & { points: Point[] };
    }
  }
  function layout(graph: graphlib.Graph): void;
}

interface JSON {
  parse(text: string, reviver: (key: string, value: unknown, context?: { source?: string }) => unknown): any;
  rawJSON(text: string): object;
  isRawJSON(value: unknown): value is { rawJSON: string };
}
