# Enqueues each of epumgmt's jobs with Sidekiq's own client.
require "json"
require "sidekiq"

$stdin.each_line do |line|
  job = JSON.parse(line)
  Sidekiq::Client.push("queue" => ENV.fetch("EPUMGMT_QUEUE"), "class" => job["task"], "args" => job["args"], "jid" => job["key"])
end
