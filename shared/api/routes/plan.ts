import { makePlan } from "#planner/plan.ts";
import { PlanInput, PlanReply } from "#planner/schema.ts";
import { route } from "../route.ts";

export const plan = route({
  method: "POST",
  path: "/v1/plan",
  summary: "What applying these manifests would cause. It changes nothing",
  role: "viewer",
  input: PlanInput,
  reply: PlanReply,
  handle: makePlan,
});
