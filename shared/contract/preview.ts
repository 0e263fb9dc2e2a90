import * as z from "zod";
import type { Fields } from "#util/json.ts";
import type { ObjectRef } from "#kube/object.ts";
import type { Fact, View, Write } from "./decision.ts";

/** `wait`: it is left waiting. `revert`: an edit is undone. `fail`: the engine tries, and cannot. */
export const EffectType = z.enum(["admit", "evict", "create", "update", "delete", "revert", "wait", "fail"]);
export type EffectType = z.infer<typeof EffectType>;

/** What `plan` must know of an engine in order to run it ahead of time. All of it is pure. */
export interface Preview<Settings = unknown> {
  /** How long a plan lets the clock run on for the engine's timers. */
  horizonMs: number;
  /** What a write that has landed means to a person. Undefined for bookkeeping. */
  effectOf(write: Write, context: WriteContext<Settings>): PreviewedEffect | undefined;
  /**
   * What others would do once the engine has nothing left to do, such as pods that stop. Each write's reason is shown
   * as an assumption. `affected` holds the subjects of the effects so far.
   */
  answers?(view: View<Settings>, affected: ReadonlySet<string>): Write[];
  /** The rows that only repeat what another row says. */
  echoes?(view: View<Settings>): ObjectRef[];
  /** Sentences on what may yet come of it that no run can show. `edited` holds what the manifests changed. */
  doubts?(view: View<Settings>, edited: readonly ObjectRef[]): string[];
  /** A manifest in the version that the engine watches. Undefined where it cannot tell what that is. */
  convert?(manifest: Fields, apiVersion: string): Fields | undefined;
}

export interface WriteContext<Settings = unknown> {
  view: View<Settings>;
  /** The write's target before it, if a watch holds that. */
  before: Fact | undefined;
  /** Whether one of the plan's manifests changed the target. */
  isEdited: boolean;
}

export interface PreviewedEffect {
  type: EffectType;
  /** The write's target by default. */
  subject?: ObjectRef;
  reason: string;
  /** Tells it from another effect of the same type on the same subject. */
  basis?: unknown;
  /** Orders the effects of one pass, the lowest first. */
  rank?: number;
}
