"""What an analyst would work out on the pooled table, with pandas and statsmodels."""

import numpy as np
import pandas as pd


def pooled_bands(column):
    """Band numbers, in the order in which a report lists them."""
    if pd.api.types.is_numeric_dtype(column) and column.nunique() > 10:
        cuts = np.unique(column.quantile([0.25, 0.5, 0.75]))
        codes = pd.cut(column, [-np.inf, *cuts, np.inf], labels=False)
    else:
        sizes = column.value_counts()
        common = {name: place for place, name in enumerate(sorted(sizes.index[sizes >= 10]))}
        codes = column.map(common).fillna(998)
    return codes.where(column.notna(), 999).astype(int)


def pooled_logistic(frame, covariates, label):
    """The coefficients and standard errors, without the references."""
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    design = [np.ones((len(frame), 1))]
    for name in covariates:
        bands = pooled_bands(frame[name])
        is_number = pd.api.types.is_numeric_dtype(frame[name])
        reference = bands.min() if is_number else bands.mode()[0]
        design.append(pd.get_dummies(bands).drop(columns=reference).to_numpy(float))
    is_case = frame[label] == frame[label].value_counts().idxmin()
    fit = GLM(is_case.to_numpy(float), np.hstack(design), Binomial()).fit()
    return fit.params[1:], fit.bse[1:]
