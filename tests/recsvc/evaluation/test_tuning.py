import pytest

from index.building import InProcess
from index.users.settings import UserSettings
from recsvc.evaluation import tuning
from recsvc.evaluation.tuning import Trials, tune
from tests.index.users.shops import histories_of, random_baskets


@pytest.mark.parametrize("sampled", [False, True])
def test_poor_settings_are_improved_for_other_shoppers_too(monkeypatch, sampled):
    if sampled:
        monkeypatch.setattr(tuning, "MAX_PURCHASES", 4000)
        monkeypatch.setattr(tuning, "MAX_JUDGED_USERS", 500)
    poor = UserSettings(neighbors=3, target_recall=0.95, half_life_days=1e4)
    tuned = tune(histories_of(random_baskets(1000, 400)), poor, InProcess())
    assert tuned.neighbors > 10
    assert (tuned.target_recall, tuned.half_life_days) == (0.95, 1e4)
    others = Trials(histories_of(random_baskets(1000, 400, seed=1)), InProcess())
    assert others.marks(tuned).mean() > 1.2 * others.marks(poor).mean()


@pytest.mark.parametrize("baskets", [[], [[]], [[0], [0], [1]], [[0, 1], [0, 1, 2], [1, 2]]])
def test_too_little_data_leaves_the_settings_alone(baskets):
    assert tune(histories_of(baskets), UserSettings(), InProcess()) == UserSettings()
