FROM node:22-slim
WORKDIR /app
COPY . .
# Installing also builds.
RUN npm ci --include=dev --no-audit && npm cache clean --force && install -d -o node -g node workspace
USER node
# Node itself, since npx would stand between the worker and its SIGTERM.
ENTRYPOINT ["node", "dist/cli/main.js"]
