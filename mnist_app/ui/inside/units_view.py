"""Inside, "Hidden units": a gallery of units ranked by their contribution, and one unit in detail."""

from dataclasses import dataclass, field, replace

from mnist_app.ui.common.pagination import get_page
from mnist_app.ui.common.panel import PanelCommands, make_selection_command, render_panel
from mnist_app.workspace.commands.canvas_commands import show_image
from mnist_app.workspace.evaluation_set import evaluate_model, find_evaluation_set, find_scored_indices
from mnist_app.workspace.inspection import Sample, UnitSelection, get_unit_scope, open_unit
from mnist_app.workspace.run import RunStatus
from mnist_app.workspace.state import WorkspaceState
from mnist_app.workspace.workspace import Workspace
from mnist_core.analysis import attribution
from mnist_core.dataset import scale_pixels

PAGE_SIZE = 16  # More units would make their images too small.
TOP_IMAGE_COUNT = 6
DISABLE_FRACTION = 1 / 32  # of all units, for each click on "Switch off the top"


@dataclass
class _GalleryOrder:
    units: list[int] = field(default_factory=list)
    status: RunStatus | None = None  # the run's status at the last render


def get_gallery_order(state: WorkspaceState, sample: Sample) -> list[int]:
    """Rank the units for a new image or run, on Sort, and when training halts, but never during training."""
    sort_count = state.get_selection(UnitSelection, get_unit_scope(state)).sort_count
    key = sample.x.tobytes(), state.run.id, state.run.is_initializing, sort_count
    order = state.cache.get_or_compute("gallery order", key, _GalleryOrder)
    if not order.units or state.run.status not in (RunStatus.TRAINING, order.status):
        order.units = attribution.rank_units(state.full_model, sample.x).tolist()
    order.status = state.run.status
    return order.units


def render_units_view(workspace: Workspace, state: WorkspaceState, sample: Sample) -> None:
    model, x, disabled_units, scope = state.full_model, sample.x, state.disabled_units, get_unit_scope(state)
    order, selection = get_gallery_order(state, sample), state.get_selection(UnitSelection, scope)
    unit = order[0] if selection.unit is None else selection.unit
    page_number = order.index(unit) // PAGE_SIZE if selection.page is None else selection.page
    page = get_page(order, page_number, PAGE_SIZE)
    ranking = attribution.rank_units(model, x).tolist()
    top_count = max(1, int(model.hidden_units * DISABLE_FRACTION))
    top_units = [unit for unit in ranking if unit not in disabled_units][:top_count]
    dataset = state.find_dataset(state.run) or state.dataset
    images = dataset.train_images[: attribution.MEAN_INPUT_SAMPLE_SIZE]
    top_indices = attribution.find_top_activating_images(model, images, unit, TOP_IMAGE_COUNT).tolist()
    cache = model.forward(x[None])

    def show_training_image(state: WorkspaceState, index: int) -> WorkspaceState:
        label = int(dataset.train_labels[index])
        caption = f"Training image {index:,} · true label {label}"
        return open_unit(show_image(state, images[index], label, caption), unit)

    commands: PanelCommands = {
        "open": open_unit,
        "page": make_selection_command(UnitSelection, scope, "page"),
        "sort": lambda state: state.update_selection(
            UnitSelection, scope, page=None, sort_count=selection.sort_count + 1
        ),
        "disable_top": lambda state: replace(state, disabled_units=state.disabled_units | set(top_units)),
        "toggle": lambda state: replace(state, disabled_units=disabled_units ^ {unit}),
        "show_image": show_training_image,
    }
    render_panel(
        workspace,
        "inside/units.html",
        commands,
        x=x,
        model=model,
        prediction=int(cache.A2.argmax()),
        page=page,
        is_sorted=order == ranking,
        mean_inputs=attribution.compute_mean_inputs(model, images, page.items),
        contributions=attribution.compute_unit_contributions(model, x),
        is_inactive=cache.A1[0] < attribution.INACTIVE_THRESHOLD,
        disabled_units=disabled_units,
        top_unit_count=len(top_units),
        accuracy_change=_describe_accuracy_change(state),
        unit=unit,
        response=attribution.compute_unit_response(model, x, unit),
        top_images={index: scale_pixels(images[index]) for index in top_indices},
        dataset_name=dataset.name,
    )


def _describe_accuracy_change(state: WorkspaceState) -> str:
    if not state.disabled_units or (examples := find_evaluation_set(state)) is None:
        return ""
    if not len(find_scored_indices(state, examples)):
        return ""
    if state.run.status == RunStatus.TRAINING:
        return "Pause to see what that does to its accuracy."
    before, after = evaluate_model(state, examples, all_units=True), evaluate_model(state, examples)
    return f"{examples.dataset_name} {examples.split} accuracy: {before.accuracy:.2%} → {after.accuracy:.2%}"
