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
export const FollowUp = z.discriminatedUnion("step", [Recycle, Drain, Resize]);
export type FollowUp = z.infer<typeof FollowUp>;

/** A target's follow-up steps. Each is saved before the write that calls for it, so a crash loses none. */
export class FollowUps {
  /** Those that a dry run would have added. */
  readonly planned: Recycle[] = [];
  readonly #open: Map<string, FollowUp>;
  readonly #save: (followUps: FollowUp[]) => Promise<void>;

  constructor(saved: readonly FollowUp[], save: (followUps: FollowUp[]) => Promise<void>) {
    this.#open = new Map(saved.map((followUp) => [keyOf(followUp), followUp]));
    this.#save = save;
  }

  get open(): FollowUp[] {
    return [...this.#open.values()];
  }

  add(followUp: FollowUp): Promise<void> {
    // What an earlier apply left is still to be done, even if this apply fails.
    const earlier = this.#open.get(keyOf(followUp));
    if (earlier?.step === "resize" && followUp.step === "resize") {
      this.#open.set(keyOf(followUp), { ...followUp, claims: [...new Set([...earlier.claims, ...followUp.claims])] });
    } else if (earlier?.step !== "recycle") {
      this.#open.set(keyOf(followUp), followUp);
    }
    return this.#save(this.open);
  }

  /** Doing a follow-up step twice is harmless, so they are closed together. */
  async close(followUps: readonly FollowUp[]): Promise<void> {
    for (const followUp of followUps) this.#open.delete(keyOf(followUp));
    if (followUps.length > 0) await this.#save(this.open);
  }
}

function keyOf(followUp: FollowUp): string {
  return `${followUp.step === "recycle" ? followUp.kind : followUp.step}/${followUp.name}`;
}
