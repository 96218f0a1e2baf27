// Plays dsh's user interface for a test: it takes one request at a time from a folder, and writes the answer there.
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'

export const inject = ['loader', 'agents', 'sessions', 'commands']

export function apply(ctx, { folder }) {
  const asked = []
  let answers = {}
  ctx.on('user-questions/request', async (request, next) => {
    if (!answers.question) return next()
    asked.push(`question: ${request.questions[0].detail}`)
    return { answers: [{ id: request.questions[0].id, selected: [answers.question] }] }
  })
  ctx.on('approval/request', async (request, next) => {
    if (!answers.approval) return next()
    asked.push(`approval: ${request.reason}`)
    return answers.approval
  })
  const requests = {
    answer(given) { answers = given; return asked.splice(0) },
    async command({ session, text }) {
      return (await ctx.commands.execute(ctx.agents.get(session), text, [], new AbortController().signal))?.result ?? null
    },
    async create({ session, cwd }) {
      await ctx.agents.create({
        sessionId: session, meta: { cwd, agentPreset: 'standard' },
        agentOptions: { provider: 'deepseek-official', model: 'deepseek-v4-flash' },
        setup: async scope => { await ctx.get('agentPresets').mount(scope, 'standard') },
      })
    },
    async prompt({ session, text }) {
      const agent = ctx.agents.get(session)
      agent.followup({ id: crypto.randomUUID(), role: 'user', content: [{ type: 'text', text }], source: { kind: 'user' } })
      await agent.whenIdle()
    },
    async unload() {
      await [...ctx.loader.entries()].find(entry => entry.options.id === 'chapterhouse').fiber.dispose()
    },
  }
  const timer = setInterval(async () => {
    if (!existsSync(`${folder}/request`)) return
    const [name, fields] = JSON.parse(readFileSync(`${folder}/request`, 'utf8'))
    rmSync(`${folder}/request`)
    await ctx.loader.await()
    const reply = await Promise.resolve(fields).then(requests[name]).then(value => ({ value }), error => ({ error: error.stack }))
    writeFileSync(`${folder}/reply.tmp`, JSON.stringify(reply))
    renameSync(`${folder}/reply.tmp`, `${folder}/reply`)
  }, 20)
  ctx.effect(() => () => clearInterval(timer))
}
