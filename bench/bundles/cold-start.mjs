// A new process, as a cold function is. It loads a bundle, invokes it once, and prints what that took as its last line.
const [url, event] = process.argv.slice(2);
const atStart = process.cpuUsage();

function cpuMs() {
  const { user, system } = process.cpuUsage(atStart);
  return (user + system) / 1000;
}

const { handler } = await import(url);
const loadMs = cpuMs();
const result = await handler(JSON.parse(event), { getRemainingTimeInMillis: () => 60_000 });
const figures = { loadMs, answeredMs: cpuMs(), peakMiB: Math.round(process.resourceUsage().maxRSS / 1024) };
process.stdout.write(JSON.stringify({ result, figures }), () => process.exit());
