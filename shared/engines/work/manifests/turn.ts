import { TaskClient } from "#toolkit/client.ts";
import type { Entry, Owner, Strategy } from "../objects.ts";
import type { Manifest } from "./identify.ts";

/** What the steps of one manifest's turn work with. */
export interface Turn extends Manifest {
  client: TaskClient;
  strategy: Strategy;
  /** Whether this generation of the Work is still to be applied for the first time. */
  isRevised: boolean;
  /** What the Work's status said of the manifest before this turn. */
  entry?: Entry;
  /** The reference to the Work's AppliedWork. */
  ours: Owner;
  /** Whether the hub has a Work of this name for the member. */
  hasWork(name: string): Promise<boolean>;
}
