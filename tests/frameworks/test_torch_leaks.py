"""PyTorch scripts that keep tensors, and their innocent twins: the line that is blamed, and the advice."""
from harness import MIB, advice, kinds, only, top
from torch_runs import HIDDEN_STATE, OLD, WEIGHT, Run, runs


@runs(*map(Run, ["kept_losses", "kept_hidden_states", "kept_gradients", "summed_loss", "evaluation",
                 "repeated_passes", "evaluation_in_function", "kept_beside_checkpoints",
                 "kept_in_experiment", "kept_gradients_two_models", "kept_validation", "kept_values",
                 "kept_under_refinement", "detached_baseline"]),
      Run("kept_losses", allocator="uncached"), Run("summed_loss", allocator="uncached"),
      Run("summed_loss", allocator="async"), Run("summed_loss", allocator="expandable"),
      Run("kept_gradients", frameworks=OLD), Run("summed_loss", frameworks=OLD))
def test_a_leak_fails_on_the_users_line_and_is_told_once(recorded, run):
    first, *others = recorded.json("check", status=1)["findings"]
    assert (first["kind"], top(first)["line"]) == ("growing", run.line("# leaks"))
    assert {other["caused_by"] for other in others if other["fails"]} <= {first["fingerprint"]}
    assert ("torch.no_grad()" in advice(first)) == (not run.script.startswith("kept_"))
    assert "PYTORCH_NO_CUDA_MEMORY_CACHING" not in advice(first)


@runs(Run("kept_exceptions"), Run("kept_losses"), Run("kept_means"))
def test_a_graph_that_only_some_rounds_keep_points_at_a_stored_exception(recorded, run):
    lead, = (f for f in recorded.json("leaks")["findings"] if f["fails"] and not f.get("caused_by"))
    assert top(lead)["line"] == run.line("# leaks")
    assert ("whose exception is stored" in advice(lead)) == (run.script == "kept_exceptions")


@runs(Run("averaged_with_graph"))
def test_tensors_that_outlive_the_shutdown_are_first_put_down_to_a_graph(recorded, run):
    finding = only(recorded.json("leaks"), "growing")
    assert top(finding)["line"] == run.line("# leaks")
    assert advice(finding).index("autograd graph") < advice(finding).index("a list")


@runs(Run("abrupt_exit"))
def test_tensors_of_a_script_that_had_no_shutdown_are_first_put_down_to_a_list(recorded):
    said = advice(only(recorded.json("leaks"), "growing"))
    assert "Look for a list" in said and "shutdown" not in said


@runs(Run("carried_state"))
def test_a_state_that_is_never_detached_is_told_as_a_graph(recorded, run):
    finding = only(recorded.json("leaks"), "growing")
    assert top(finding)["line"] == run.line("# leaks")
    assert "Call .detach() on a state" in advice(finding) and "a list" not in advice(finding)


@runs(Run("kept_penalties"), Run("kept_preconditioner"))
def test_gradients_in_a_kept_graph_are_told_with_it(recorded, run):
    first, *others = (finding for finding in recorded.json("leaks")["findings"] if finding["fails"])
    assert top(first)["line"] == run.line("# leaks") and "create_graph=True" in advice(first)
    assert {other["caused_by"] for other in others} == {first["fingerprint"]}
    keeps_more = sum(other["bytes"] for other in others) > first["bytes"]
    assert first["message"].endswith(" more with them") == keeps_more
    assert run.line("# differentiates") in [top(other)["line"] for other in others]


@runs(Run("input_gradients"), Run("input_gradients", ("grad",)))
def test_inputs_and_their_gradients_that_keep_each_other_are_one_leak(recorded, run):
    found = {top(f)["line"]: f for f in recorded.json("leaks")["findings"] if f["fails"]}
    assert found.keys() == (set() if run.arguments else {run.line("# leaks"), run.line("# input")})
    if found:
        lead = found[run.line("# leaks")]
        assert found[run.line("# input")]["caused_by"] == lead["fingerprint"]
        assert "Use torch.autograd.grad()" in advice(lead)


@runs(Run("decorated"), Run("decorated", ("graph",)))
def test_a_decorator_speaks_against_a_graph_of_few_operations_only(recorded, run):
    first = recorded.json("leaks", status=1)["findings"][0]
    assert ("graph" in advice(first)) == bool(run.arguments)


@runs(Run("kept_heads"), Run("kept_heads", ("graph",)))
def test_a_block_without_autograd_is_not_advised_no_grad_as_a_decorator_is_not(recorded, run):
    said = " ".join(map(advice, recorded.json("leaks", status=1)["findings"]))
    assert ("no_grad" in said) == bool(run.arguments)


@runs(Run("image_pools"))
def test_two_lists_that_grow_side_by_side_are_no_graph(recorded, run):
    found = [finding for finding in recorded.json("leaks")["findings"] if finding["fails"]]
    assert sorted(top(finding)["line"] for finding in found) == [run.line("# first"), run.line("# second")]
    assert all("Look for a list" in advice(finding) for finding in found)
    # The last layer's output alone could also be all that a graph keeps.
    assert all("may instead be in the autograd graph" in advice(finding) for finding in found)


@runs(Run("conversion"), Run("conversion", ("70",)))
def test_a_kernel_for_each_of_a_few_tensors_is_no_sign_of_a_leak(recorded, run):
    found = [finding for finding in recorded.json("leaks")["findings"] if finding["fails"]]
    assert [top(finding)["line"] for finding in found] == [run.line("# kept")] * len(run.arguments)
    notes = [finding for finding in recorded.json("leaks")["findings"] if finding["kind"] == "accumulating"]
    assert run.line("# built") not in [top(note)["line"] for note in notes]


@runs(Run("quantization"), Run("quantization", ("again",)), Run("quantization", ("large",)))
def test_a_copy_of_each_weight_is_a_note_and_more_is_a_leak(recorded, run):
    [finding] = [finding for finding in recorded.json("leaks")["findings"] if finding["kind"] != "cached"]
    assert top(finding)["line"] == run.line("# kept")
    assert finding["kind"] == ("growing" if run.arguments else "accumulating")


@runs(Run("kept_records"), Run("kept_records", ("apart",)))
def test_a_list_of_records_is_one_fault_and_two_lists_are_two(recorded, run):
    found = [finding for finding in recorded.json("leaks")["findings"] if finding["fails"]]
    assert [top(finding)["line"] for finding in found] == [run.line("# output"), run.line("# input")]
    assert found[1]["caused_by"] == (None if run.arguments else found[0]["fingerprint"])


@runs(Run("kept_captures"), Run("kept_captures", ("apart",)))
def test_an_objects_tensors_and_graphs_are_one_fault_and_two_lists_are_two(recorded, run):
    tensors, graphs = [finding for finding in recorded.json("leaks")["findings"] if finding["fails"]]
    assert (tensors["kind"], graphs["kind"], graphs["count"]) == ("growing", "objects", 40)
    assert graphs["caused_by"] == (None if run.arguments else tensors["fingerprint"])
    assert ("Other objects were lost" in advice(tensors)) == (not run.arguments)


@runs(Run("sampled_steps"))
def test_tensors_and_events_that_only_share_their_rounds_are_two_faults(recorded):
    found = [(f["kind"], f["caused_by"]) for f in recorded.json("leaks")["findings"] if f["fails"]]
    assert found == [("growing", None), ("objects", None)]


@runs(Run("kept_hidden_states"))
def test_a_leak_has_the_size_of_what_was_kept(recorded):
    finding = only(recorded.json("leaks"), "growing")
    assert (finding["count"], finding["bytes"], finding["pool"]) == (40, 40 * HIDDEN_STATE, "PyTorch")
    assert ".detach().cpu()" in advice(finding) and ".item()" not in advice(finding)


@runs(Run("kept_losses"))
def test_kept_numbers_are_advised_to_be_items(recorded):
    assert ".item()" in advice(recorded.json("leaks")["findings"][0])


@runs(Run("kept_caches"))
def test_kept_keys_and_values_are_told_as_a_cache_and_not_as_a_graph(recorded, run):
    finding = only(recorded.json("leaks"), "growing")
    assert top(finding)["line"] == run.line("# leaks")
    assert "keys and values" in advice(finding)
    assert ".item()" not in advice(finding) and "graph" not in advice(finding)


@runs(Run("validation_each_epoch"), Run("validation_each_epoch", ("no_grad",)))
def test_graphs_that_pile_up_in_each_round_are_a_note(recorded, run):
    notes = [f for f in recorded.json("check", status=0)["findings"] if f["kind"] == "accumulating"]
    # Each of 20 batches leaves the outputs of three ReLUs.
    expected = [] if run.arguments else [(run.line("# piles up"), 20 * 3)]
    assert [(top(note)["line"], note["count"]) for note in notes] == expected
    assert all("torch.no_grad()" in advice(note) for note in notes)


@runs(Run("killed_decoding"), Run("killed_decoding", ("no_grad",)))
def test_the_graph_of_a_killed_decoding_is_one_suspect(recorded, run):
    suspects = [f for f in recorded.json("check", status=3)["findings"] if "Two stories" in advice(f)]
    expected = [] if run.arguments else [run.line("# decodes")]
    assert [top(suspect)["line"] for suspect in suspects] == expected
    assert all("torch.no_grad()" in advice(suspect) for suspect in suspects)


@runs(Run("shrinking_batch"), Run("layered_scores"), Run("saved_prompt"))
def test_the_scores_of_a_batch_of_sequences_are_only_a_note(recorded):
    assert any("one sequence" in advice(f) for f in recorded.json("check", status=0)["findings"])


@runs(Run("folds"), Run("folds", ("every",)))
def test_results_that_training_gathers_are_a_note_if_they_are_few(recorded, run):
    kind, count = ("growing", 15 * 8) if run.arguments else ("accumulating", 15)
    assert only(recorded.json("leaks"), kind)["count"] == count


@runs(Run("abandoned_replies"))
def test_the_prompts_and_caches_of_abandoned_replies_are_no_sequence(recorded, run):
    counts = {top(f)["line"]: f["count"] for f in recorded.json("leaks")["findings"] if f["fails"]}
    assert (counts[run.line("# prompts")], counts[run.line("# caches")]) == (20, 20 * 3)


@runs(Run("lost_tracks"), Run("logged_replies"))
def test_a_batch_or_a_log_that_is_joined_beside_a_leak_is_no_sequence(recorded, run):
    assert top(only(recorded.json("leaks", status=1), "growing"))["line"] == run.line("# leaks")


@runs(Run("forgotten_helpers"))
def test_forgotten_hooks_and_loaders_each_fail_with_their_own_advice(recorded, run):
    said = {top(f)["line"]: advice(f) for f in recorded.json("check", status=1)["findings"] if f["fails"]}
    assert said.keys() == {run.line("# taps"), run.line("# loads")}
    assert "a hook" in said[run.line("# taps")] and "never ended" in said[run.line("# loads")]


@runs(Run("killed_tap"))
def test_forgotten_hooks_fail_in_a_killed_process_too(recorded, run):
    finding = only(recorded.json("check", status=1), "growing")
    assert (top(finding)["line"], finding["count"]) == (run.line("# taps"), 24)


@runs(Run("tapped_training"), Run("tapped_training", ("removed",)), Run("tapped_training", ("spread",)))
def test_forgotten_hooks_fail_although_the_model_has_more_parameters(recorded, run):
    findings = recorded.json("check", status=None)["findings"]
    found = [(top(finding)["line"], finding["count"]) for finding in findings if finding["fails"]]
    assert found == ([] if run.arguments else [(run.line("# taps"), 30)])


@runs(Run("kept_views"))
def test_tensors_that_outlive_the_shutdown_may_be_kept_by_views(recorded, run):
    finding = only(recorded.json("check", status=1), "growing")
    assert top(finding)["line"] == run.line("# leaks") and "a view of each" in advice(finding)


@runs(Run("killed_tap", ("sessions",)))
def test_sessions_that_a_module_renews_are_not_taken_for_hooks(recorded):
    assert not [finding for finding in recorded.json("check", status=None)["findings"] if finding["fails"]]


@runs(*(Run("quantized_in_turn", arguments) for arguments in [(), ("leak",), ("check",), ("check", "leak")]))
def test_layers_that_are_quantized_in_place_are_no_leak(recorded, run):
    failing = [(top(f)["line"], f["count"]) for f in recorded.json("check")["findings"] if f["fails"]]
    assert failing == ([(run.line("# leaks"), 24)] if "leak" in run.arguments else [])


@runs(Run("reloaded_model"))
def test_a_model_that_is_dropped_at_once_does_not_make_up_for_a_leak(recorded, run):
    finding = only(recorded.json("leaks"), "growing")
    assert (top(finding)["line"], finding["count"]) == (run.line("# leaks"), 40)


@runs(Run("pruned_in_turn"), Run("pruned_in_turn", ("again",)))
def test_pruning_may_keep_a_mask_for_each_layer_but_not_for_each_round(recorded, run):
    failing = [top(f)["line"] for f in recorded.json("check")["findings"] if f["fails"]]
    assert failing == ([run.line("# prunes")] if run.arguments else [])


@runs(Run("cached_layers"), Run("cached_layers", ("results",)))
def test_caches_that_layers_join_are_not_advised_to_go_to_the_cpu(recorded, run):
    [said] = [advice(f) for f in recorded.json("leaks")["findings"] if "one block grew" in f["message"]]
    assert ("to the CPU" in said) == bool(run.arguments) == ("shorten the sequence" not in said)


@runs(Run("thawed_averages"))
def test_averages_of_ever_more_parameters_are_not_taken_for_hooks(recorded):
    assert only(recorded.json("check", status=0), "accumulating")["count"] == 2 * 24


@runs(Run("model_search", ("all",)))
def test_kept_models_are_one_leak_with_their_gradients_and_optimizers(recorded, run):
    first, *others = (finding for finding in recorded.json("leaks")["findings"] if finding["fails"])
    assert top(first)["line"] == run.line("# leaks") and "a module's parameters" in advice(first)
    assert {other["caused_by"] for other in others} == {first["fingerprint"]}
    assert {run.line("# gradients"), run.line("# state")} <= {top(other)["line"] for other in others}
    assert "drop each optimizer" in advice(first)


@runs(Run("sweep"))
def test_kept_models_lead_although_one_line_makes_their_gradients_and_state(recorded, run):
    first, *others = (finding for finding in recorded.json("leaks")["findings"] if finding["fails"])
    assert top(first)["line"] == run.line("# leaks")
    assert {other["caused_by"] for other in others} == {first["fingerprint"]}


@runs(Run("fitted_models"), Run("fitted_models", ("20",)), Run("fitted_models", ("1000",)))
def test_kept_models_are_found_if_one_line_builds_and_trains_them(recorded, run):
    report = recorded.json("check")
    leads = [finding for finding in report["findings"] if finding["fails"] and not finding["caused_by"]]
    assert [top(finding)["line"] for finding in leads] == [run.line("# leaks")] * len(run.arguments)
    assert all("a module's parameters" in advice(finding) for finding in leads)
    assert ("fatal" in kinds(report)) == (run.arguments == ("1000",))


@runs(Run("model_search", ("kill",)))
def test_the_gradients_of_the_best_few_models_are_no_leak(recorded):
    assert kinds(recorded.json("check", status=3), failing=True) == []


@runs(Run("emptied_cache"), Run("emptied_cache", ("graphs",)))
def test_only_the_scripts_own_emptying_of_the_cache_is_to_be_taken_out(recorded, run):
    notes = [advice(finding) for finding in recorded.json("thrash")["findings"]]
    assert notes and all(("out of the loop" in note) != bool(run.arguments) for note in notes)


@runs(Run("growing_queue"))
def test_a_queue_that_grows_is_named_and_not_its_temporaries(recorded, run):
    first = recorded.json("check")["findings"][0]
    assert (first["kind"], top(first)["line"]) == ("accumulating", run.line("# grows"))
    assert "move each piece to the CPU" in advice(first)
    # PyTorch may hand out a block that is up to 1 MiB larger than the request.
    assert 0 <= first["bytes"] - 150 * 128 * 128 * 4 <= MIB


@runs(Run("kept_adapters"))
def test_kept_modules_get_advice_on_modules(recorded, run):
    finding = only(recorded.json("leaks"), "growing")
    assert (top(finding)["line"], finding["bytes"]) == (run.line("# leaks"), 40 * WEIGHT)
    assert "a module's parameters" in advice(finding) and ".item()" not in advice(finding)


@runs(Run("kept_gradients"), Run("kept_gradients", frameworks=OLD))
def test_a_gradient_names_its_operation_and_the_line_that_waits(recorded):
    finding = only(recorded.json("leaks"), "growing")
    assert finding["bytes"] >= 40 * 3 * WEIGHT
    assert "These are gradients" in advice(finding) and "remove() on its handle" in advice(finding)
    text = recorded.report("leaks").stdout
    assert "      | loss.backward()  # leaks\n    (in AddmmBackward0, through backward in _tensor.py)" in text
    assert "loss.backward()" not in recorded.report("leaks", "--no-source").stdout


@runs(Run("evaluation"))
def test_a_stack_has_the_users_lines_and_no_plumbing(recorded, run):
    rows = recorded.report("check").stdout.split("\n\n")[1].splitlines()[2:7]
    assert [row.split()[0] for row in rows] == ["forward", "|", "<module>", "|", "(in"]
    assert rows[1].strip() == "| return self.last(hidden)  # leaks"
    assert rows[4].strip() == "(in aten::linear, through forward in linear.py)"


@runs(Run("gathered_results"))
def test_lists_that_are_joined_are_only_a_note(recorded):
    report = recorded.json("check", status=0)
    said = [advice(finding) for finding in report["findings"] if finding["kind"] == "accumulating"]
    assert sum("gathered and then joined" in sentence for sentence in said) == 1


@runs(Run("killed_evaluation"), Run("killed_evaluation", ("keep",)))
def test_a_list_that_a_killed_script_would_have_joined_is_only_a_note(recorded, run):
    told = {(f["kind"], top(f)["line"]) for f in recorded.json("leaks")["findings"]
            if f["kind"] in ("growing", "accumulating")}
    leaks = {("growing", run.line("# scores"))} if run.arguments else set()
    assert told == {("accumulating", run.line("# predicts"))} | leaks


@runs(Run("half_weights"), Run("half_weights", ("compute",)))
def test_a_loop_that_only_converts_what_it_uploads_is_no_leak(recorded, run):
    assert kinds(recorded.json("check"), failing=True) == (["growing"] if run.arguments else [])


@runs(Run("killed_recurrence"), Run("killed_recurrence", ("list",)))
def test_one_operation_beside_a_model_may_be_in_a_graph(recorded, run):
    assert ("autograd graph" in advice(only(recorded.json("leaks"), "growing"))) == (not run.arguments)


@runs(Run("kept_beside_checkpoints"))
def test_a_pass_inside_a_pass_leaves_later_stacks_and_steps_right(recorded):
    finding = only(recorded.json("leaks"), "growing")
    assert sum(frame["user"] for frame in finding["stack"]) == 1
    assert sum(event["event"] == "step" for event in recorded.events()) >= 30


@runs(Run("validation_in_training"))
def test_a_graph_that_is_kept_beside_training_is_one_leak(recorded, run):
    first, *others = recorded.json("check", status=1)["findings"]
    assert top(first)["line"] == run.line("# leaks")
    assert {other["caused_by"] for other in others if other["fails"]} == {first["fingerprint"]}


@runs(Run("carried_velocity"))
def test_a_line_that_detaches_does_not_lead_a_kept_graph(recorded, run):
    lead = recorded.json("check", status=1)["findings"][0]
    assert top(lead)["line"] == run.line("# in the graph") and "create_graph=True" in advice(lead)


@runs(Run("killed_sampling"))
def test_kept_indices_are_not_blamed_for_a_graph(recorded, run):
    lead, = (f for f in recorded.json("leaks")["findings"] if f["fails"] and not f.get("caused_by"))
    assert top(lead)["line"] == run.line("# leaks") and "torch.no_grad()" in advice(lead)


@runs(Run("swapped_models"))
def test_a_script_that_empties_the_cache_itself_is_not_told_to_raise_a_limit(recorded):
    said = advice(only(recorded.json("thrash"), "gc-loop"))
    assert "out of the loop" in said and "limit" not in said


@runs(Run("similarities"))
def test_the_sizes_of_a_growing_block_are_those_of_the_operation_that_is_shown(recorded):
    note, = (f for f in recorded.json("leaks")["findings"] if "one block grew" in f["message"])
    # PyTorch may hand out a block that is up to 1 MiB larger than the request.
    assert 0 <= note["bytes"] - 16 * 512 * 128 * 4 <= MIB and "aten::cat" in recorded.report("leaks").stdout
    assert [thread["bytes"] for thread in note["threads"]] == [note["bytes"]]


@runs(*(Run("evaluation_then_summary", (kept,)) for kept in ["graph", "numbers", "slices"]))
def test_kept_graphs_are_a_leak_although_much_other_work_follows_their_loop(recorded, run):
    causes = [f for f in recorded.json("check")["findings"] if f["fails"] and not f["caused_by"]]
    assert ["autograd graph" in advice(cause) for cause in causes] == [True] * (run.arguments == ("graph",))


@runs(Run("worker_with_graphs"), Run("worker_with_graphs", ("worker",)))
def test_a_worker_that_keeps_graphs_is_told_that_the_mode_is_its_own(recorded, run):
    cause, = (f for f in recorded.json("check", status=1)["findings"] if f["fails"] and not f["caused_by"])
    assert "torch.no_grad()" in advice(cause)
    assert ("Each thread has its own mode" in advice(cause)) == bool(run.arguments)


@runs(Run("first_columns"), Run("first_columns", ("inputs",)))
def test_a_note_on_a_models_gathered_outputs_warns_of_slices(recorded, run):
    note = only(recorded.json("check", status=0), "accumulating")
    assert ("a slice keeps its whole tensor" in advice(note)) == (not run.arguments)
