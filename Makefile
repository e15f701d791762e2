NO_PYTHON = signscout needs Python 3.11 to $(shell cat .python-version) with its venv module: install python$(shell cat .python-version), or pass PYTHON=PATH
PYTHON ?= $(shell sh delivery/find-python)
VENV_PYTHON = $(or $(PYTHON),$(error $(NO_PYTHON)))
EFFORT ?=
RUNTIME ?= onnx
METER ?= none
CASES ?= build/demo
THUMBNAILS ?= ../shared/sensors/illuminant/train.npz
JOBS ?= 2
CACHE ?= build
VENV ?= .venv
LOCK ?= constraints.txt
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet $(if $(LOCK),--constraint $(LOCK))
COMPILE := build/uv/bin/uv pip compile --quiet --no-annotate --custom-compile-command 'make lock'
USERS_EXTRAS := barcodes paddle stock mqtt telemetry meter illuminant rotation sounds
FLIGHTS := build/flights/camera-720 build/flights/camera-1080 build/flights/edited-720

.PHONY: demo test lint bench ablate train large-recognizer quantize solution.pyz check-pi check-pi-torch check-pythons check-windows count-pi
.PHONY: timings lock test-newest test-oldest demo-stock demo-watch bench-watch demo-rotation demo-illuminant demo-sounds illuminant-model
.DELETE_ON_ERROR:

demo: build/demo/truth.txt
	$(BIN)/python . build/demo/video.mp4 build/demo/questions.txt --truth build/demo/truth.txt --report build/demo/report.html
	@echo "The answers are in answers.txt. Open build/demo/report.html to see where they came from."

# The rack differs from its register on purpose, so the check's own exit status is 1.
demo-stock: $(VENV)/stock build/stock/register.csv
	$(BIN)/python . check build/stock/pallets.csv build/stock/rack.mp4 --column Location --item Pallet \
		-o build/stock/stock.csv --report build/stock/stock.html || test $$? = 1
	@echo "Every code is in build/stock/stock.csv. Open build/stock/stock.html to see the exceptions and their pictures."

demo-watch: $(VENV)/run build/stock/register.csv
	$(BIN)/python . watch build/stock/rack.mp4 --realtime --name rack --register build/stock/register.csv --column Location \
		--outbox build/stock/rack.outbox

demo-rotation: $(VENV)/rotation
	$(BIN)/python -m sensors.rotation.simulate build/rotation/input
	$(BIN)/python . rotation build/rotation/input build/rotation --plot build/rotation/rotation.png
	@echo "The velocities and images are in build/rotation. Open build/rotation/rotation.png to see them."

demo-illuminant: $(VENV)/illuminant
	$(BIN)/python -m sensors.illuminant.simulate build/illuminant
	$(BIN)/python . illuminant train build/illuminant/train -o build/illuminant/camera.model
	$(BIN)/python . illuminant build/illuminant/test --model build/illuminant/camera.model \
		--truth build/illuminant/test/gt.txt --corrected build/illuminant/corrected --plot build/illuminant/errors.png
	@echo "Open build/illuminant/errors.png, and compare build/illuminant/test with build/illuminant/corrected."

demo-sounds: $(VENV)/sounds
	$(BIN)/python -m sensors.sounds.simulate build/sounds
	$(BIN)/python . sounds train build/sounds -o build/sounds/night.model --quick
	$(BIN)/python . sounds predict build/sounds/night.model build/sounds -o build/sounds/submission.zip
	$(BIN)/python . sounds predict build/sounds/night.model build/sounds -o build/sounds/events.csv --plot build/sounds/scene.png
	$(BIN)/python . sounds check build/sounds/submission.zip --truth build/sounds/truth.npz
	@echo "The events are in build/sounds/events.csv. Open build/sounds/scene.png to see the first scene's."

illuminant-model: $(VENV)/illuminant
	$(BIN)/python . illuminant train $(THUMBNAILS) -o sensors/illuminant/cube.model

test: $(VENV)/dev
	$(BIN)/pytest -q --numprocesses $(JOBS) --dist loadfile

# The same tests in a new environment, on what pip would take today, or on the lower bounds of pyproject.toml.
test-newest:
	rm -rf build/newest
	$(MAKE) test VENV=build/newest LOCK=

test-oldest: build/uv/bin/uv
	rm -rf build/oldest build/oldest.txt
	$(COMPILE) pyproject.toml --python $(VENV_PYTHON) --resolution lowest-direct --only-binary :all: $(USERS_EXTRAS:%=--extra %) -o build/oldest.txt
	$(MAKE) test VENV=build/oldest LOCK=build/oldest.txt

# Keeps each locked version that still fits. UPGRADE=1 moves all to the newest.
lock: build/uv/bin/uv
	$(COMPILE) pyproject.toml --universal --python-version 3.11 --all-extras $(if $(UPGRADE),--upgrade) -o constraints.txt
	$(COMPILE) delivery/referee.txt --universal --python-version 3.8 --only-binary :all: \
		$(if $(UPGRADE),--upgrade) -o requirements-pi.txt

lint: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/named && ln -sfn ../.. build/named/signscout
	$(BIN)/mypy

bench: $(FLIGHTS:=/truth.txt)
	$(BIN)/python . bench $(FLIGHTS) --effort low --effort normal --effort high

bench-watch: $(VENV)/mqtt
	$(BIN)/python -m signscout.evaluate.live build/live $(WATCH_FLAGS)

timings: $(VENV)/dev
	$(BIN)/python -m evaluate.timings build/timings

ablate: $(VENV)/dev
	$(BIN)/python -m evaluate.ablate $(CASES) $(ABLATE_FLAGS)

# Each resumes from build/train. With -j2 the two train side by side. PHOTOS=folder adds real photos.
train: train-detector train-recognizer
	cp build/train/*.pt model/weights/
train-%: $(VENV)/train build/corpus/complete
	$(BIN)/python -m model.train $* --corpus build/corpus --work build/train $(if $(PHOTOS),--photos "$(PHOTOS)") $(TRAIN_FLAGS)

quantize: $(VENV)/train build/corpus/complete
	$(BIN)/python -m quantize --corpus build/corpus
	$(BIN)/python -m model.word_prior build/corpus model/weights/english.bin

# Needs a GPU. It resumes from build/large, which then works as --weights.
large-recognizer: $(VENV)/train build/corpus/complete
	$(BIN)/python -m model.train large_recognizer --corpus build/corpus --work build/large --batch-scale 8 \
		$(if $(PHOTOS),--photos "$(PHOTOS)") $(TRAIN_FLAGS)
	$(BIN)/python -m quantize --corpus build/corpus --weights build/large --networks large_recognizer

solution.pyz:
	$(or $(PYTHON),python3) -m delivery.bundle $@ --work $(CACHE)/pi $(if $(EFFORT),--effort $(EFFORT)) --runtime $(RUNTIME) --meter $(METER) $(if $(WEIGHTS),--weights "$(WEIGHTS)")

check-pi check-pi-torch: $(VENV)/dev build/demo/truth.txt
	$(BIN)/python -m delivery.check $(CACHE)/pi $(CASES) --runtime $(if $(findstring torch,$@),torch,onnx)

count-pi: $(VENV)/dev build/demo/truth.txt
	$(BIN)/python -m delivery.count $(CACHE)/pi $(CASES) $(if $(EFFORT),--effort $(EFFORT))

check-pythons: $(VENV)/run
	$(BIN)/python -m delivery.pythons $(CACHE)/pi

check-windows: $(VENV)/dev
	$(BIN)/python -m delivery.windows $(CACHE)/windows

$(BIN)/python:
	$(VENV_PYTHON) -m venv $(VENV)

build/uv/bin/uv:
	$(VENV_PYTHON) -m venv build/uv
	build/uv/bin/pip install --quiet uv

# An isolated build would take the day's setuptools, not the lock's.
$(VENV)/run: pyproject.toml $(LOCK) | $(BIN)/python
	$(INSTALL) 'setuptools>=70.1'
	$(INSTALL) --no-build-isolation --editable .
	@touch $@

$(addprefix $(VENV)/,train dev $(USERS_EXTRAS)): pyproject.toml $(LOCK) | $(VENV)/run
	$(INSTALL) --no-build-isolation --editable '.[$(@F)]'
	@touch $@

build/demo/truth.txt: | $(VENV)/run
	$(BIN)/python -m evaluate.flights $(@D)

build/stock/register.csv: | $(VENV)/run
	$(BIN)/python -m evaluate.rack $(@D)

build/flights/camera-%/truth.txt: | $(VENV)/run
	$(BIN)/python -m evaluate.flights $(@D) --stops 12 --seed $* --height $*

build/flights/edited-%/truth.txt: | $(VENV)/run
	$(BIN)/python -m evaluate.flights $(@D) --stops 12 --seed 1 --height $* --keyframe-s 8

# The glyphs are drawn here, once, so that two trainers do not race to do it.
build/corpus/complete: | $(VENV)/train
	model/sources/fetch $(@D)
	$(BIN)/python -c "import pathlib, signscout.model.synth.corpus as c; c.Corpus(pathlib.Path('$(@D)'))"
	@touch $@
