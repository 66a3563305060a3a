import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    globalSetup: 'test/support/build.ts',
    setupFiles: 'test/support/jest.ts',
    // Only a broken test takes this long. Starting a server includes starting its database.
    testTimeout: 120_000,
    hookTimeout: 300_000,
  },
});
