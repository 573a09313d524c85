//! The `slurm` and `torque` queues. Most scenarios run against both.

/// Hands a group of the scenarios that both systems must pass to the macro `$run`.
macro_rules! shared {
    (existing, $run:ident, $cluster:expr) => {
        $run! { $cluster =>
            existing::jobs_keep_their_ids_and_go_as_arrays,
            existing::the_queue_type_alone_is_enough,
            existing::teardown_cancels_its_own_jobs_and_no_others,
            existing::a_resumed_driver_repeats_neither_jobs_nor_events,
            existing::a_refusal_ends_the_replay_in_the_sites_words,
            existing::a_mistyped_partition_is_refused_at_launch,
            existing::teardown_names_the_jobs_that_it_could_not_cancel,
        }
    };
    (faults, $run:ident, $cluster:expr) => {
        $run! { $cluster =>
            faults::jobs_accepted_before_a_timeout_are_not_sent_again,
            faults::jobs_that_ended_before_the_timeout_are_found_in_the_history,
            faults::jobs_that_never_arrived_are_sent_again_and_a_late_copy_is_cancelled,
            faults::a_failed_empty_or_strange_answer_changes_no_job,
            faults::purged_jobs_are_settled_from_the_history,
            faults::a_job_that_is_nowhere_is_lost_in_the_end,
            faults::ids_read_in_every_spelling_beside_warnings,
        }
    };
    (elastic, $run:ident, $cluster:expr) => {
        $run! { $cluster =>
            elastic::a_killed_workers_job_dies_with_it_and_runs_again,
            elastic::workers_join_for_waiting_jobs_and_leave_when_idle,
            elastic::a_draining_worker_finishes_its_job_and_takes_no_other,
        }
    };
}

pub mod cluster;
mod elastic;
mod existing;
mod faults;
mod plans;
mod slurm;
mod torque;
