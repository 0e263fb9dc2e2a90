import { useEffect, useRef, useState } from "preact/hooks";
import type { ApiError } from "#api/client.ts";
import { refiltered, replaceAddress, useAddress } from "#console/address.ts";
import { asApiError, type Plan, type ViewProps } from "#console/client.ts";
import { Page } from "#console/ui/page.tsx";
import { Empty, Failure, Loading, Notice } from "#console/ui/states.tsx";
import { PlanResult } from "./plan-result.tsx";

const PLACEHOLDER = `apiVersion: batch/v1
kind: Job
metadata:
  name: train
  labels:
    kueue.x-k8s.io/queue-name: gpus
…`;

/** With neither a plan nor an error, it is still running. */
interface Run {
  question: string;
  plan?: Plan;
  error?: ApiError;
}

export function PlanView({ client, draft: [text, setText] }: ViewProps) {
  const address = useAddress();
  const { cluster, namespace } = address.params;
  const input = { files: [{ name: "the pasted text", text }], cluster, namespace };
  const question = JSON.stringify(input);
  const [run, setRun] = useState<Run>();
  const running = useRef<AbortController>(null);
  useEffect(() => () => running.current?.abort(), []);

  const submit = async (event: Event) => {
    event.preventDefault();
    running.current?.abort();
    const { signal } = (running.current = new AbortController());
    setRun({ question });
    const outcome = await client.plan(input, signal).then(
      (plan) => ({ plan }),
      (error: unknown) => ({ error: asApiError(error) }),
    );
    if (!signal.aborted) setRun({ question, ...outcome });
  };

  return (
    <Page
      title="Plan"
      lead="Tender runs its engines on a copy of the fleet, with your manifests and without. Nothing is applied."
    >
      <div class="plan">
        <form class="card" onSubmit={(event) => void submit(event)}>
          <textarea
            aria-label="Manifests"
            placeholder={PLACEHOLDER}
            spellcheck={false}
            required
            value={text}
            onInput={({ currentTarget }) => setText(currentTarget.value)}
            onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) => {
              if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.form?.requestSubmit();
            }}
          />
          <footer>
            <input
              aria-label="Namespace for manifests that name none"
              placeholder="Namespace: default"
              spellcheck={false}
              value={namespace ?? ""}
              onInput={({ currentTarget }) => replaceAddress(refiltered(address, { namespace: currentTarget.value }))}
            />
            <kbd>Ctrl ↵</kbd>
            <button class="primary">Plan</button>
          </footer>
        </form>
        <div class="stack">
          {run?.plan && run.question !== question && (
            <Notice icon="info">The input has changed since this plan. Plan again to see its effects.</Notice>
          )}
          <Outcome run={run} />
        </div>
      </div>
    </Page>
  );
}

function Outcome({ run }: { run: Run | undefined }) {
  if (run?.plan) return <PlanResult plan={run.plan} />;
  if (run?.error) return <Failure error={run.error} />;
  if (run) return <Loading label="Planning" />;
  return (
    <Empty title="Paste YAML or JSON">
      See who would be admitted or evicted, which clusters would be updated in which order, and what would be deleted.
    </Empty>
  );
}
