declare module "which" {
  export default function which(name: string, options: { path?: string; nothrow: true }): Promise<string | null>;
}
