// The script of `dimwise report`, which the build joins from src/render/html.

export function showReport(nameOf?: (name: string) => Node, until?: AbortSignal): void;
export function bytesText(bytes: number): string;
