slots: 64
retry_interval: 200ms
max_retry_count: 30
events: runs
params: {events: list}
nodes:
  stories: {body: events.map(e => e.story)}
  load: {http: {connection: mock, url: /batch, verb: post, data: {stories: "#{stories}"}}, depends: [stories]}
