# A worker with no framework: it pops JSON from a Redis list. It keeps its own account in naps.log.
require "json"
require "redis"

def note(what, job)
  puts "#{what} #{job}"
  File.write("naps.log", format("%s %d %.3f\n", what, job, Time.now.to_f), mode: "a")
end

redis = Redis.new(url: ENV.fetch("EPUMGMT_BROKER_URL"))
stopping = false
trap("TERM") { stopping = true }
puts "listening"
until stopping
  _, message = redis.brpop(ENV.fetch("EPUMGMT_QUEUE"), timeout: 1)
  next unless message
  job = JSON.parse(message)
  note("start", job["id"])
  sleep(job["sleep"])
  note("end", job["id"])
end
