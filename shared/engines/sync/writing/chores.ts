import * as z from "zod";

/** Restart what uses the object, once it has another version than `before`. */
const Recycle = z.object({
  step: z.literal("recycle"),
  kind: z.enum(["Secret", "ConfigMap"]),
  name: z.string(),
  before: z.string().optional(),
});
export type Recycle = z.infer<typeof Recycle>;

/** Hand the old ReplicaSet to the Deployment, once that has another uid than `before`. */
const Drain = z.object({ step: z.literal("drain"), name: z.string(), before: z.string(), replicaSet: z.string() });
export type Drain = z.infer<typeof Drain>;

/** Give the claims their templates' sizes, once the StatefulSet has another uid than `before`. */
const Resize = z.object({
  step: z.literal("resize"),
  name: z.string(),
  before: z.string(),
  claims: z.array(z.string()),
});
export type Resize = z.infer<typeof Resize>;

/** What must follow a write, and could not be told from the cluster afterwards. */
export const Chore = z.discriminatedUnion("step", [Recycle, Drain, Resize]);
export type Chore = z.infer<typeof Chore>;

/** A site's chores. Each is saved before the write that calls for it, so a crash between the two loses nothing. */
export class Chores {
  readonly #open: Map<string, Chore>;
  readonly #foreseen: Recycle[] = [];
  readonly #save: (chores: Chore[]) => Promise<void>;

  constructor(saved: readonly Chore[], save: (chores: Chore[]) => Promise<void>) {
    this.#open = new Map(saved.map((chore) => [keyOf(chore), chore]));
    this.#save = save;
  }

  get open(): Chore[] {
    return [...this.#open.values()];
  }

  /** Those that a dry run would have added. */
  get foreseen(): readonly Recycle[] {
    return this.#foreseen;
  }

  foresee(chore: Recycle): void {
    this.#foreseen.push(chore);
  }

  add(chore: Chore): Promise<void> {
    // What an earlier apply left is still owed, even if this apply fails.
    const earlier = this.#open.get(keyOf(chore));
    if (earlier?.step === "resize" && chore.step === "resize") {
      this.#open.set(keyOf(chore), { ...chore, claims: [...new Set([...earlier.claims, ...chore.claims])] });
    } else if (earlier?.step !== "recycle") {
      this.#open.set(keyOf(chore), chore);
    }
    return this.#save(this.open);
  }

  /** Doing a chore twice is harmless, so they are closed together. */
  async close(chores: readonly Chore[]): Promise<void> {
    for (const chore of chores) this.#open.delete(keyOf(chore));
    if (chores.length > 0) await this.#save(this.open);
  }
}

function keyOf(chore: Chore): string {
  return `${chore.step === "recycle" ? chore.kind : chore.step}/${chore.name}`;
}
