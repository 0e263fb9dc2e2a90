import { writeResult } from "#admin/requests.ts";

/** Stands in for `reconcile` behind a `testApi`: each admin request gets the result that `answer` gives, and is kept. */
export function answerAdminRequests({ ports }, answer = (_request) => ({ findings: [] })) {
  const requests = [];
  ports.queue.send = async ({ scope, errand: request }) => {
    if (!request) return;
    requests.push({ scope, ...request });
    await writeResult(ports.table, { id: scope }, request, answer(request));
  };
  return requests;
}
