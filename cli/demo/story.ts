import type { Narrator } from "./narrator.ts";
import { heading } from "#cli/terminal.ts";

const IDLE = { active: true, used: "0", borrowed: "0", waiting: "0" };
const BORROWING = { ...IDLE, used: "6", borrowed: "2" };

export async function tellStory(narrator: Narrator): Promise<void> {
  heading("1. Two teams, vision and speech, pool their GPUs in a cohort");
  await narrator.kubectl("apply", "01-teams.yaml");
  await narrator.showQueues({ vision: IDLE, speech: IDLE });

  heading("2. Vision asks for more than its quota, and borrows what speech leaves idle");
  await narrator.kubectl("apply", "02-borrow.yaml");
  await narrator.showWorkloads("02-borrow.yaml", { admitted: true });
  await narrator.showQueues({ vision: BORROWING, speech: IDLE });

  heading("3. Speech asks for its own quota while part of it is on loan, and is told why it waits");
  await narrator.kubectl("apply", "03-wait.yaml");
  await narrator.showWorkloads("03-wait.yaml", { admitted: false, reason: "WaitingForQuota" });
  await narrator.showQueues({ vision: BORROWING, speech: { ...IDLE, waiting: "1" } });

  heading("4. Vision is done, its quota frees, and the waiting Workload is admitted");
  await narrator.kubectl("delete", "02-borrow.yaml");
  await narrator.showWorkloads("03-wait.yaml", { admitted: true });
  await narrator.showQueues({ vision: IDLE, speech: { ...IDLE, used: "4" } });
}
