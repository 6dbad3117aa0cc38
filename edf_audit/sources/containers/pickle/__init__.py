"""Pickle, joblib, cloudpickle and dill files, read as data: nothing that they name is imported or called."""
