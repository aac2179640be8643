# `make lint-python`: the types of the Python package. flake8 sees it through `lint-scripts`.
.PHONY: lint-python
lint: lint-python

lint-python: $(VENV_READY)
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy python/gputrace
