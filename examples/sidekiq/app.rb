# A job for Sidekiq. It keeps its own account in naps.log.
require "sidekiq"

class Nap
  include Sidekiq::Worker

  def perform(job, seconds)
    note("start", job)
    sleep(seconds)
    note("end", job)
  end

  private

  def note(what, job)
    File.write("naps.log", format("%s %d %.3f\n", what, job, Time.now.to_f), mode: "a")
  end
end
