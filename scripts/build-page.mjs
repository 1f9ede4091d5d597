// Builds the inspector's page.

// A test runner sets this too, and React's slow development build would be shipped.
process.env.NODE_ENV = "production";
const { build } = await import("vite");
await build({ root: "src/inspector/page" });
