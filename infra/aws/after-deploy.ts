import { CloudFormationClient, DescribeStacksCommand } from "@aws-sdk/client-cloudformation";
import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { SSMClient } from "@aws-sdk/client-ssm";
import * as z from "zod";
import { StoredRegistry } from "#clusters/stored-registry.ts";
import { dynamoTable } from "#journal/dynamo-table.ts";
import { systemClock as clock } from "#runtime/clock.ts";
import { structuredLog } from "#runtime/log.ts";
import { MirroredStore } from "./mirrored-store.ts";
import { ParameterStore } from "./parameter-store.ts";

interface Provider {
  getStage(): string;
  naming: { getStackName(): string };
  /** The deployer's own credentials, as its flags and profile choose them. */
  getAwsSdkV3Config(): Promise<{ region: string }>;
}

interface Serverless {
  getProvider(name: "aws"): Provider;
  processedInput: { commands: string[] };
}

const Outputs = z.object({ ApiLambdaFunctionUrl: z.url(), Table: z.string() });

/** A plugin of the deploy tool. Its `finalize` hook runs last, so what it prints ends the output. */
export default class AfterDeploy {
  readonly hooks: Record<string, () => Promise<void>>;

  constructor(serverless: Serverless) {
    this.hooks = {
      async finalize() {
        if (serverless.processedInput.commands.join(" ") !== "deploy") return;
        process.stdout.write(await nextSteps(serverless.getProvider("aws")));
      },
    };
  }
}

async function nextSteps(provider: Provider): Promise<string> {
  const config = await provider.getAwsSdkV3Config();
  const describe = new DescribeStacksCommand({ StackName: provider.naming.getStackName() });
  const listed = (await new CloudFormationClient(config).send(describe)).Stacks?.[0]?.Outputs ?? [];
  const outputs = Outputs.parse(
    Object.fromEntries(listed.map(({ OutputKey = "", OutputValue }) => [OutputKey, OutputValue])),
  );

  const ports = { table: dynamoTable(new DynamoDBClient(config), outputs.Table), clock, log: structuredLog() };
  const parameters = new ParameterStore(new SSMClient(config), `/tender/${provider.getStage()}`);
  const { token, advice } = await firstToken(new StoredRegistry(new MirroredStore(parameters, ports), ports));
  return [
    "",
    advice,
    "",
    `  export TENDER_URL=${outputs.ApiLambdaFunctionUrl.replace(/\/$/, "")}`,
    ...(token ? [`  export TENDER_TOKEN=${token}`] : []),
    "",
    "Next, enrol a cluster. It starts in observe mode. For EKS, see docs/deploy.md first.",
    "",
    "  npx tender cluster add NAME --kubeconfig PATH --image BRIDGE_IMAGE --apply",
    "",
  ].join("\n");
}

/** Makes an operator's token if there is none, unless the output is a CI job's log, which is kept and widely read. */
async function firstToken(registry: StoredRegistry): Promise<{ token?: string; advice: string }> {
  const tokens = await registry.tokens();
  if (tokens.some(({ role }) => role === "operator")) {
    return { advice: "An operator token exists already. Set TENDER_TOKEN to it." };
  }
  if (process.env.CI) {
    return { advice: "No operator token was made, since CI is set. To get one, deploy once from a terminal." };
  }
  const name = tokens.some((other) => other.name === "operator") ? `operator-${clock.now()}` : "operator";
  const { token } = await registry.issueToken({ name, role: "operator" });
  return { token, advice: "This operator token is shown only now. Keep it in a safe place." };
}
