import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';

declare module 'vitest' {
  interface ProvidedContext {
    serverProgram: string;
  }
}

/** Builds Slipway's server once for all test files. */
export default function build(project: TestProject): () => void {
  const folder = mkdtempSync(join(tmpdir(), 'slipway-backstage-'));
  const program = join(folder, 'server');
  execFileSync('go', ['build', '-o', program, '../../cmd/server'], { stdio: 'inherit' });
  project.provide('serverProgram', program);
  return () => {
    rmSync(folder, { recursive: true });
  };
}
