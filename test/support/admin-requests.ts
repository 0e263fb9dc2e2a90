import { writeResult } from "#admin/requests.ts";

/** Stands in for `reconcile` behind a `testApi`: each errand gets the result that `answer` gives, and is kept. */
export function answerAdminRequests({ ports }, answer = (_errand) => ({ findings: [] })) {
  const errands = [];
  ports.queue.send = async ({ scope, errand }) => {
    if (!errand) return;
    errands.push({ scope, ...errand });
    await writeResult(ports.table, { id: scope }, errand, answer(errand));
  };
  return errands;
}
