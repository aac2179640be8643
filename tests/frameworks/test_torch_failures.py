"""PyTorch scripts that run out of memory: the cause that is named, and the advice."""
from harness import GIB, MIB, advice, kinds, only, top
from rig import TORCH, printed
from torch_runs import OLD, Run, runs


@runs(Run("large_batch", ("300000", "SGD")))
def test_a_batch_that_does_not_fit_is_demand_and_no_leak(recorded, run):
    report = recorded.json("check", status=1)
    fatal = report["findings"][0]
    assert (fatal["kind"], fatal["blame"], fatal["count"]) == ("fatal", "demand", 1)
    assert top(fatal)["line"] == top(fatal["related"][0])["line"] == run.line("# activations")
    assert "smaller batch" in advice(fatal)
    assert not {"growing", "fragmented"} & set(kinds(report))


@runs(Run("first_step"), Run("first_step", ("evaluate",)))
def test_a_first_pass_that_goes_on_to_backward_is_not_advised_no_grad(recorded, run):
    said = advice(only(recorded.json("check", status=1), "fatal"))
    assert ("torch.no_grad()" in said) == bool(run.arguments) and "smaller batch" in said


@runs(*(Run("long_step", arguments) for arguments in [(), ("kill",), ("evaluate",), ("keep",)]))
def test_the_graph_of_an_unfinished_step_is_no_leak(recorded, run):
    leaks = [top(f)["line"] for f in recorded.json("check")["findings"] if f["kind"] == "growing"]
    assert leaks == ([] if run.arguments in [(), ("kill",)] else [run.line("# unrolls")])


@runs(Run("summed_for_backward"))
def test_a_sum_that_fills_the_device_gets_advice_for_training_too(recorded):
    assert "call it for each batch" in advice(recorded.json("check", status=1)["findings"][0])


@runs(Run("rare_sample", ("10000",)), Run("rare_sample", ("120000",)), Run("long_step"))
def test_an_outsized_step_and_a_long_loop_in_a_step_are_named(recorded, run):
    said = advice(only(recorded.json("oom"), "fatal"))
    assert ("those of the steps before it" in said) == (run.arguments == ("10000",))
    assert ("call backward() for each part" in said.split("smaller batch")[0]) == (run.script == "long_step")


@runs(Run("long_reply"), Run("long_reply", ("scores",)))
def test_the_token_list_of_a_reply_that_does_not_fit_is_no_leak(recorded, run):
    leaks = [f for f in recorded.json("check", status=1)["findings"] if f["kind"] == "growing"]
    assert sum(leak["bytes"] > GIB for leak in leaks) == (5 if run.arguments else 0)
    assert bool(leaks) == bool(run.arguments)


@runs(Run("preloading"), Run("preloading", ("each",)), Run("preloading", ("serve",)))
def test_a_constructor_that_preloads_too_much_is_no_proven_leak(recorded, run):
    report = recorded.json("check", status=1)
    assert ("growing" in kinds(report)) == bool(run.arguments)
    assert ("Two stories fit" in advice(only(report, "fatal"))) == (not run.arguments)


@runs(Run("kept_slices"))
def test_a_few_slices_that_fill_the_device_are_not_advised_a_smaller_batch(recorded):
    said = " ".join(map(advice, recorded.json("check", status=1)["findings"]))
    assert "A slice keeps its whole tensor" in said and "smaller batch" not in said


@runs(Run("copied_history"), Run("copied_history", ("large",)))
def test_a_list_that_climbed_until_the_device_was_full_is_not_advised_a_smaller_batch(recorded, run):
    fatal = only(recorded.json("check", status=1), "fatal")
    assert ("smaller batch" in advice(fatal)) == bool(run.arguments)


@runs(Run("copied_history", ("large",)))
def test_a_backward_pass_whose_first_request_fails_is_no_second_worker(recorded):
    report = recorded.json("check", status=1)
    assert "pt_autograd_0" in only(report, "fatal")["message"]
    assert report["findings"][0]["kind"] == "fatal" and "too many threads" not in str(report)


@runs(Run("large_join"), Run("large_join", ("always",)))
def test_results_that_fit_until_they_are_joined_are_no_leak(recorded, run):
    report = recorded.json("check", status=1)
    assert ("growing" in kinds(report)) == bool(run.arguments)
    assert ("room for them twice" in advice(only(report, "fatal"))) == (not run.arguments)


@runs(Run("micro_batches", ("40", "5500")), Run("micro_batches", ("70", "32")))
def test_a_smaller_batch_is_advised_beside_a_larger_model_if_it_can_help(recorded, run):
    said = advice(only(recorded.json("check", status=1), "fatal"))
    assert "Train fewer of its parameters" in said
    assert ("may be enough" in said) == ("would help little" not in said) == (run.arguments[1] == "5500")


@runs(*(Run("progressive_resizing", (batches, *mode)) for batches in "61" for mode in [(), ("infer",)]))
def test_a_pool_may_empty_itself_now_and_then_but_not_in_every_other_step(recorded, run):
    assert printed(recorded.result) >= 5
    told = [(f["kind"], "expandable_segments" in advice(f))
            for f in recorded.json("check")["findings"] if f["fails"]]
    assert told == [("flush-retry", True)] * (run.arguments[0] == "1")


@runs(Run("progressive_resizing", ("6", "infer")))
def test_the_failures_of_one_lines_operations_are_one_note(recorded):
    assert only(recorded.json("check", status=0), "recovered")["count"] == printed(recorded.result)


@runs(*(Run("huge_results", (operation,)) for operation in ["subtract", "attend", "fill"]))
def test_a_huge_result_gets_the_usual_reason_of_its_operation(recorded, run):
    said = advice(only(recorded.json("oom"), "fatal"))
    assert ("were broadcast" in said) == (run.arguments == ("subtract",))
    assert ("scaled_dot_product_attention" in said) == (run.arguments == ("attend",))


# One document's scores take 5 GiB of 8, so the second such tensor fails. Two documents' fail at once.
@runs(*(Run("long_document", arguments, frameworks=(TORCH, "transformers"))
        for arguments in [("eager", "1", "13000"), ("eager", "2", "13000"), ("sdpa", "400", "13000"),
                          ("eager", "80000", "16")]))
def test_a_plain_attention_that_runs_out_is_told_of_a_lighter_one(recorded, run):
    said = advice(only(recorded.json("oom"), "fatal"))
    assert said.count('attn_implementation="sdpa"') == (run.arguments[::2] == ("eager", "13000"))


@runs(Run("micro_batches", ("200", "32")))
def test_a_model_that_does_not_fit_while_it_is_built_is_no_suspect(recorded):
    report = recorded.json("check", status=1)
    said = advice(only(report, "fatal"))
    assert "Load them in bfloat16" in said and "leak" not in said and "accumulating" not in kinds(report)


@runs(Run("large_input"), Run("large_input", ("validate",)))
def test_an_inference_is_advised_no_grad_unless_it_has_that(recorded, run):
    said = advice(only(recorded.json("oom"), "fatal"))
    assert ("torch.no_grad()" in said) == ("Checkpointing" in said) == (not run.arguments)
    assert "smaller batch" in said


@runs(Run("both_phases"))
def test_a_loop_for_both_phases_leaks_while_it_skips_backward(recorded):
    first = recorded.json("check", status=1)["findings"][0]
    assert first["kind"] == "growing" and "torch.no_grad()" in advice(first)


@runs(Run("retries"), Run("retries", ("after",)), Run("retries", ("7",)), Run("retries", ("1",)))
def test_a_retry_in_the_except_block_is_blamed_on_the_attempt_that_failed(recorded, run):
    fatal = only(recorded.json("check", status=1), "fatal")
    assert ("except block" in fatal["advice"][0]) == (not run.arguments)
    assert (fatal["blame"] == "leak") == (not run.arguments)


@runs(Run("retries", ("7",)))
def test_a_pass_is_no_leak_if_its_statement_also_makes_the_input(recorded):
    assert "growing" not in kinds(recorded.json("check"))


@runs(Run("kept_trials"), Run("kept_trials", ("large",)))
def test_a_few_kept_models_are_not_taken_for_one_large_model(recorded, run):
    said = " ".join(map(advice, recorded.json("check", status=1)["findings"]))
    assert ("drop every reference to the old one" in said) == (not run.arguments)
    assert ("gradients and optimizers took another" in said) == (not run.arguments)
    assert ("Sheer demand" in said) == ("a lighter optimizer" in said) == bool(run.arguments)


@runs(Run("fragmented"), Run("fragmented", frameworks=OLD))
def test_fragmentation_names_the_line_that_pins_and_the_cure(recorded, run):
    figures, report = printed(recorded.result), recorded.json("check", status=1)
    fatal = report["findings"][0]
    assert (fatal["kind"], fatal["blame"]) == ("fatal", "fragmentation")
    assert top(fatal)["line"] == run.line("# fails")
    assert (fatal["used_bytes"], fatal["reserved_bytes"]) == (figures["allocated"], figures["reserved"])
    assert fatal["largest_gap_bytes"] == figures["segment"] - 2 * MIB
    assert "expandable_segments:True" in advice(fatal)
    fragmented = only(report, "fragmented")
    assert (top(fragmented)["line"], fragmented["fails"]) == (run.line("# pins"), False)
    assert "over-capacity" not in kinds(report)


@runs(Run("fragmented", allocator="expandable"))
def test_the_cure_cures(recorded):
    assert recorded.result.returncode == 0
    assert not {"fatal", "fragmented"} & set(kinds(recorded.json("oom")))


@runs(Run("limited"))
def test_a_pools_own_limit_is_named_though_a_handler_allocates(recorded, run):
    fatal = only(recorded.json("check", status=1), "fatal")
    assert (top(fatal)["line"], fatal["bytes"]) == (run.line("# fails"), 8 * GIB // 16)
    assert "set_per_process_memory_fraction" in advice(fatal)


@runs(Run("large_optimizer"))
def test_an_optimizer_that_does_not_fit_is_no_leak_of_gradients(recorded, run):
    report = recorded.json("check", status=1)
    fatal = report["findings"][0]
    assert (fatal["kind"], fatal["blame"], top(fatal)["line"]) == ("fatal", "demand", run.line("# fails"))
    assert "SGD without momentum" in advice(fatal) and "growing" not in kinds(report)
    assert "aten::zeros_like" in recorded.report("oom").stdout and "fused=True" not in advice(fatal)


@runs(Run("meta_learning"), Run("meta_learning", ("keep",)))
def test_a_step_that_takes_inner_gradients_is_no_leak(recorded, run):
    report = recorded.json("check", status=1)
    assert ("growing" in kinds(report)) == bool(run.arguments)
    assert only(report, "fatal")["blame"] == ("leak" if run.arguments else "demand")


@runs(Run("skips_large_batches"), Run("skips_large_batches", allocator="expandable"))
def test_a_failed_expansion_is_one_note(recorded, run):
    report = recorded.json("check", status=0)
    note = only(report, "recovered")
    assert (top(note)["line"], note["count"], note["bytes"]) == (run.line("# fails"), 4, 1500 * MIB)
    assert "sawtooth" not in kinds(report)


@runs(*(Run("skips_failed_steps", (kept,)) for kept in ["graph", "list", "cache"]))
def test_a_leak_that_filled_the_device_fails_although_the_script_goes_on(recorded, run):
    findings = recorded.json("check")["findings"]
    leaks = [top(f)["line"] for f in findings if f["kind"] == "growing" and not f["caused_by"]]
    assert "recovered" in [finding["kind"] for finding in findings]
    assert leaks == ([] if run.arguments == ("cache",) else [run.line(f"# {run.arguments[0]}")])


@runs(Run("rejecting_service"))
def test_the_tensors_of_a_rejected_request_are_no_collection(recorded):
    assert "recovered" in kinds(recorded.json("check", status=0))


@runs(Run("joined_predictions", ("70",)), Run("joined_predictions", ("200",)))
def test_retries_for_a_tensor_that_keeps_lengthening_are_put_down_to_that(recorded, run):
    report = recorded.json("check", status=1)
    lead, = (f for f in report["findings"] if f["fails"] and not f.get("caused_by"))
    said = advice(only(report, "flush-retry"))
    assert lead["kind"] == ("flush-retry" if run.arguments == ("70",) else "fatal")
    assert top(lead)["line"] == run.line("# grows")
    assert "kept getting larger" in said and "fewer different sizes" not in said
    assert ("room for both" in advice(lead)) == (lead["kind"] == "fatal")


@runs(Run("full_server"), Run("full_server", ("evicts",)))
def test_a_full_server_that_turns_sessions_away_makes_no_retries(recorded, run):
    report = recorded.json("check")
    assert kinds(report, failing=True) == ["flush-retry"] * len(run.arguments)
    assert "recovered" in kinds(report)
    assert all("giving the cache a limit" in advice(f) for f in report["findings"] if f["fails"])


@runs(Run("filling_cache"))
def test_a_cache_of_a_models_results_that_fills_the_device_may_be_no_leak(recorded):
    assert "fills a cache of bounded size" in advice(only(recorded.json("check", status=1), "growing"))


@runs(Run("collects_when_refused"), Run("collects_when_refused", ("cycle",)))
def test_a_model_that_runs_again_after_a_collection_is_a_retry_and_a_halved_batch_is_not(recorded, run):
    report = recorded.json("check")
    assert kinds(report, failing=True) == ["flush-retry"] * len(run.arguments)
    assert "recovered" in kinds(report)
    assert all("reference cycle" in advice(f) for f in report["findings"] if f["fails"])


@runs(Run("collects_after_rejecting"), Run("rejects_long_requests"))
def test_the_tensors_that_a_handler_drops_on_its_last_line_are_no_collection(recorded):
    assert only(recorded.json("check", status=0), "recovered")["count"] == 20
