// Which statement is pointed at, and where it is in the cell and in the generated source.
import type { Host } from "./host";
import type { Lowering } from "./view";

const FEW = 6;

export class Links {
  /** The origin of the statement under the pointer, or else of the one that was clicked. */
  current: string | null = null;
  private pinned: string | null = null;
  private readonly watchers: (() => void)[] = [];
  private readonly quotes: Map<string, Lowering["quotes"][number]>;

  constructor(
    readonly lowering: Lowering,
    private readonly pointInCell: Host["point"],
  ) {
    this.quotes = new Map(lowering.quotes.flatMap((q) => q.origins.map((origin) => [origin, q])));
  }

  point(origin: string | null) {
    if ((origin ?? this.pinned) === this.current) return;
    this.current = origin ?? this.pinned;
    this.pointInCell(this.quote?.line ?? null, this.quote?.text);
    for (const update of this.watchers) update();
  }

  /** Keeps a statement lit through other steps and tabs, until it is clicked again. */
  pin(origin: string | null) {
    this.pinned = origin === this.pinned ? null : origin;
    this.point(origin);
  }

  watch(update: () => void) {
    this.watchers.push(update);
    update();
  }

  get quote() {
    return this.quotes.get(this.current ?? "");
  }

  /** From 0. For a statement that a later step replaced, those of its cell line, if they are few. */
  get sourceLines(): number[] {
    const where = (wanted: (string | null)[]) =>
      this.lowering.origins.flatMap((origin, n) => (wanted.includes(origin) ? [n] : []));
    const [own, related] = [where([this.current]), where(this.quote?.origins ?? [])];
    return own.length || related.length > FEW ? own : related;
  }
}
