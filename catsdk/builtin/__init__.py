"""The default plugins. They use the public plugin API only."""

from catsdk.plugin import Offers, hookimpl


def _in(module: str, **names: str) -> Offers:
    return {name: f"{__name__}.{module}:{attribute}" for name, attribute in names.items()}


@hookimpl
def catsdk_models() -> Offers:
    return {f"{count}pl": f"{__name__}.logistic:Logistic{count}" for count in (1, 2, 3, 4)}


@hookimpl
def catsdk_selectors() -> Offers:
    return {
        **_in("mepv", mepv="LeastPosteriorVariance"),
        **_in("random", random="Random"),
        **_in("fixed", fixed="FixedForm"),
    }


@hookimpl
def catsdk_estimators() -> Offers:
    return _in("estimators", eap="EAP", map="MAP", ml="ML", wle="WLE")


@hookimpl
def catsdk_stopping_rules() -> Offers:
    return _in(
        "stopping",
        se="StandardError",
        change="Change",
        gain="Gain",
        seconds="Time",
        confidence="Confidence",
        sprt="SPRT",
    )


@hookimpl
def catsdk_controls() -> Offers:
    return {
        **_in("content", content="Shares"),
        **_in("exposure", exposure="Exposure"),
        **_in("pretest", pretest="Pretest"),
    }
