// node game.js PROGRAM ARGUMENT...: the engine analyses and then plays itself, through Sabaki's client.
const {Controller} = require('@sabaki/gtp')

async function main([program, ...args]) {
  const engine = new Controller(program, args)
  engine.start()
  const ask = async (name, ...words) => {
    const {error, content} = await engine.sendCommand({name, args: words})
    if (error) throw new Error(`${name}: ${content}`)
    return content
  }

  await ask('boardsize', '9')
  const analysis = []
  await engine.sendCommand({name: 'lz-analyze', args: ['B', '10']}, ({line}) => {
    if (line.startsWith('info') && analysis.push(line) === 3) ask('name')  // which ends it
  })

  const moves = []
  while (moves.slice(-2).join() !== 'pass,pass' && moves.length < 400)
    moves.push(await ask('genmove', 'BW'[moves.length % 2]))
  console.log(JSON.stringify({analysis, moves, score: await ask('final_score')}))
  await engine.stop()
}

main(process.argv.slice(2))
