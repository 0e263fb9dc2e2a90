import { annotationOf, ANNOTATIONS, Live } from "../objects.ts";
import type { Application } from "../writing/application.ts";
import type { Visit } from "./visit.ts";

/** An apply records whether an object holds values from the secret store. This does so for one that needs no apply. */
export async function rememberSecret({ client, isObserving }: Visit, application: Application): Promise<void> {
  const { live, resource, callsVault } = application;
  // A Secret's data is never shown, so adopting one takes no write.
  if (isObserving || !live || resource.kind === "Secret") return;
  if (callsVault === (annotationOf(live, "fromSecretStore") !== undefined)) return;
  const body = { metadata: { annotations: { [ANNOTATIONS.fromSecretStore]: callsVault ? "true" : null } } };
  const reason = `Record that it ${callsVault ? "holds" : "no longer holds"} values from the secret store`;
  await client.write(Live, { verb: "merge", resource, target: live.metadata, body, reason });
}
