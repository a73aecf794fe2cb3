//! The functions that know nothing of teams, so that libgomp's own are right inside Keel's regions.

/// Fortran's forms of these names count too.
const INDEPENDENT: &str = "
    GOMP_alloc GOMP_free GOMP_warning GOMP_error
    omp_init_lock omp_destroy_lock omp_unset_lock omp_init_lock_with_hint
    omp_init_nest_lock omp_destroy_nest_lock omp_init_nest_lock_with_hint
    omp_get_wtime omp_get_wtick omp_get_num_procs omp_get_thread_limit omp_get_cancellation
    omp_get_max_task_priority omp_get_supported_active_levels omp_display_env
    omp_get_num_places omp_get_place_num_procs omp_get_place_proc_ids
    omp_get_affinity_format omp_set_affinity_format
    omp_get_num_devices omp_get_default_device omp_get_initial_device omp_get_device_num
    omp_is_initial_device omp_get_num_teams omp_get_team_num omp_get_max_teams omp_set_num_teams
    omp_get_teams_thread_limit omp_set_teams_thread_limit
    omp_init_allocator omp_destroy_allocator omp_get_default_allocator
    omp_alloc omp_aligned_alloc omp_calloc omp_aligned_calloc omp_realloc omp_free";

pub(super) fn is_independent(name: &str) -> bool {
    let in_c = (name.strip_suffix("_8_").or(name.strip_suffix('_'))).unwrap_or(name);
    INDEPENDENT.split_whitespace().any(|known| known == in_c)
}
